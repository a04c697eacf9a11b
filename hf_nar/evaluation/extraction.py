"""Proposing a glossary: the terms that a memory translates consistently and a model does not."""

import random
from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

from ..text.entries import Entry
from ..text.term_pairs import Usage, consistent_terms, consistent_usages
from ..text.terms import Glossary

MAX_ENTRIES = 100_000
MAX_CANDIDATES = 1000
_MAX_ENTRY_LENGTH = 1000
_MAX_SMALL_MEMORY = 2000
# The model gets a few sentences for each term, and as many again unless it had the term in all of them.
_ROUNDS = (3, 6)
_MAX_EXAMPLE_LENGTH = 120
_MAX_MODEL_SHARE = 2 / 3


class Proposal(NamedTuple):
    """A term, with the counts that speak for it."""

    source: str
    target: str
    entries: int  # whose source has the term
    memory_agrees: int
    tried: int  # sentences that the model translated
    model_agrees: int


def extract_terms(
    entries: Iterable[Entry],
    languages: tuple[str, str],
    translate: Callable[[list[str]], list[str]],
    min_count: int | None = None,
) -> list[Proposal]:
    """The proposals, the commonest first. `translate` is the model alone."""
    evidence = _evidence(entries)
    min_count = min_count or (3 if len(evidence) <= _MAX_SMALL_MEMORY else 5)
    usages = consistent_terms(evidence, *languages, min_count)[:MAX_CANDIDATES]
    glossary = Glossary((usage.term for usage in usages), *languages)
    examples = {usage.term: _examples(usage) for usage in usages}
    translations: dict[str, str] = {}
    agreements = {}
    for size in _ROUNDS:
        wanted = {source: None for sources in examples.values() for source in sources[:size]}
        if new := [source for source in wanted if source not in translations]:
            translations.update(zip(new, translate(new), strict=True))
        agreements = {
            term: [bool(glossary.places(term.targets, translations[source])) for source in sources[:size]]
            for term, sources in examples.items()
        }
        examples = {term: examples[term] for term, agreed in agreements.items() if not all(agreed)}
    missed = {
        term: agreed for term, agreed in agreements.items() if sum(agreed) <= _MAX_MODEL_SHARE * len(agreed)
    }
    # Without the longer terms that the model knows, a shorter one applies in more places.
    return [
        Proposal(term.source, term.targets[0], total, len(following), len(missed[term]), sum(missed[term]))
        for term, following, total in consistent_usages(Glossary(missed, *languages), evidence, min_count)
    ]


def proposal_table(proposals: Iterable[Proposal], languages: tuple[str, str], separator: str) -> str:
    """A table that reads back as a glossary.

    A term is letters, hyphens and spaces, and begins with a letter, so none needs quotes or can be a formula.
    """
    rows = [(*languages, *Proposal._fields[2:]), *proposals]
    return "".join(separator.join(map(str, row)) + "\n" for row in rows)


def _evidence(entries: Iterable[Entry]) -> list[Entry]:
    """Each translated source once, with the target that counts."""
    usable = [
        entry
        for entry in {entry.source: entry for entry in entries}.values()
        if entry.source != entry.target and max(len(entry.source), len(entry.target)) <= _MAX_ENTRY_LENGTH
    ]
    return random.Random(0).sample(usable, MAX_ENTRIES) if len(usable) > MAX_ENTRIES else usable


def _examples(usage: Usage) -> Sequence[str]:
    """Sources from all over the memory, since neighbours are alike. Long ones come last."""
    sources = [entry.source for entry in usage.following]
    random.Random(0).shuffle(sources)
    return sorted(sources, key=lambda source: max(len(source), _MAX_EXAMPLE_LENGTH))[: _ROUNDS[-1]]
