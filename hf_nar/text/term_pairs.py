"""The terms that a memory translates consistently."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .entries import Entry
from .glossary import Term
from .languages import base_language
from .letter_phrases import LANGUAGES, LetterPhrases
from .phrases import Phrase, Side, WordPhrases
from .terms import Glossary

_MIN_CONSISTENCY = 0.8
# Before compounds are counted, which only the glossary's own matching sees.
_MIN_SOURCE_SHARE = 0.4
_MIN_TARGET_SHARE = 0.25
# Several words that become several words are a term only if they belong together, unlike "invalid value".
_MIN_COHESION = 0.3


class Usage(NamedTuple):
    """A term, and the entries whose source has it."""

    term: Term
    following: list[Entry]  # those whose target has it too
    total: int


class _Link(NamedTuple):
    source: Phrase
    target: Phrase
    places: list[int]  # of the entries that have both
    dice: float


def consistent_terms(entries: Sequence[Entry], src_lang: str, tgt_lang: str, min_count: int) -> list[Usage]:
    """The terms that nearly all entries translate alike, and at least `min_count` do, the commonest first."""
    sources = _side([entry.source for entry in entries], src_lang, min_count)
    targets = _side([entry.target for entry in entries], tgt_lang, min_count)
    links = _winners(_links(sources, targets, min_count))
    terms = [term for link in links if (term := _term(link, sources, targets))]
    return consistent_usages(Glossary(terms, src_lang, tgt_lang), entries, min_count)


def consistent_usages(glossary: Glossary, entries: Sequence[Entry], min_count: int) -> list[Usage]:
    """Those terms of a glossary that nearly all entries follow, the commonest first."""
    totals: Counter[Term] = Counter()
    following: dict[Term, list[Entry]] = {}
    for entry in entries:
        for term in {sighting.term for sighting in glossary.find(entry.source)}:
            totals[term] += 1
            if glossary.places(term.targets, entry.target):
                following.setdefault(term, []).append(entry)
    usages = [
        Usage(term, examples, totals[term])
        for term, examples in following.items()
        if len(examples) >= max(min_count, _MIN_CONSISTENCY * totals[term])
    ]
    return sorted(usages, key=lambda usage: (-len(usage.following), usage.term))


def _side(texts: Sequence[str], language: str, min_count: int) -> Side:
    if base_language(language) in LANGUAGES:
        return LetterPhrases(texts, min_count)
    return WordPhrases(texts, language)


def _links(sources: Side, targets: Side, min_count: int) -> Iterator[_Link]:
    """Each source phrase with the target phrase that best keeps it company, by Dice's coefficient."""
    for source, places in sources.places.items():
        if len(places) < min_count:
            continue
        together = Counter(target for place in places for target in targets.of_text[place])
        rivals = [
            (2 * count / (len(places) + len(targets.places[target])), _size(target), target)
            for target, count in together.items()
            if count
            >= max(
                min_count, _MIN_SOURCE_SHARE * len(places), _MIN_TARGET_SHARE * len(targets.places[target])
            )
        ]
        if rivals:
            dice, _, target = max(rivals)
            yield _Link(source, target, [place for place in places if target in targets.of_text[place]], dice)


def _winners(links: Iterator[_Link]) -> Iterator[_Link]:
    """The links, but for those whose target a better link accounts for in most of their entries."""
    taken: dict[Phrase, set[int]] = {}
    for link in sorted(links, key=lambda link: (-link.dice, -_size(link.source), link.source)):
        places = taken.setdefault(link.target, set())
        if 2 * len(places.intersection(link.places)) < len(link.places):
            places.update(link.places)
            yield link


def _size(phrase: Phrase) -> int:
    return sum(map(len, phrase))


def _term(link: _Link, sources: Side, targets: Side) -> Term | None:
    if len(link.source) > 1 and not _is_one_term(link, sources, targets):
        return None
    if not (sources.capitalises_nouns or targets.capitalises_nouns or _may_be_noun(link, sources, targets)):
        return None
    source, target = sources.as_term(link.source, link.places), targets.as_term(link.target, link.places)
    return Term(source, (target,)) if source and target else None


def _may_be_noun(link: _Link, sources: Side, targets: Side) -> bool:
    sides = (sources, link.source), (targets, link.target)
    is_verb = all(side.may_be_verb(phrase) for side, phrase in sides)
    return not is_verb and any(side.follows_articles(phrase, link.places) for side, phrase in sides)


def _is_one_term(link: _Link, sources: Side, targets: Side) -> bool:
    """Whether the words of a source belong together, and the target translates more than one of them."""
    whole = set(sources.places[link.source])
    for word in (link.source[0], link.source[-1]):
        apart = [place for place in sources.places[word,] if place not in whole]
        if 2 * sum(link.target in targets.of_text[place] for place in apart) > len(apart) > 1:
            return False
    return len(link.target) == 1 or sources.cohesion(link.source) >= _MIN_COHESION
