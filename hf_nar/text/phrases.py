"""The phrases of one side of a memory, and which of them look like terms by their statistics alone."""

from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from functools import cache
from itertools import islice
from typing import NamedTuple

import regex

from .entries import canonical
from .inflection import Inflection
from .languages import base_language
from .markup import find_markup, without_spans

Phrase = tuple[str, ...]  # the base forms of its words, in lower case

_CAPITALISING_NOUNS = ("de", "lb")
_MAX_WORDS = 4
_MIN_LETTERS = 3
_MIN_LAST_PART = 5  # of a compound, in letters
# A function word is short and frequent, and seldom ends a clause.
_MAX_FUNCTION_LETTERS = 6
_MIN_FUNCTION_SHARE = 0.002
_MIN_CLOSING_SHARE = 0.1
_MAX_ARTICLES = 12  # with the commonest prepositions
_MIN_ARTICLE_SHARE = 0.2
# A phrase that has the same neighbour this often is part of a longer one.
MAX_NEIGHBOUR_SHARE = 0.75
_RARITY = 20
# A word and its punctuation. Any other token, such as --force or user_name, is code.
_TOKEN = regex.compile(
    r"""([("'\p{Pi}\p{Pf}„‚¿¡]*)(\p{L}[\p{L}\p{M}]*(?:-[\p{L}\p{M}]+)*)([\p{Po}\p{Pe}\p{Pi}\p{Pf}]*)"""
)


class Run(NamedTuple):
    """Words with nothing but spaces between them."""

    words: tuple[str, ...]
    opens: bool  # it begins a sentence
    closes: bool  # it ends a clause


class Mention(NamedTuple):
    """A phrase as it is written at one place, with the words round it in lower case, the nearest first."""

    run: Run
    before: list[str]
    after: list[str]


class Side(ABC):
    """The phrases of each text of one side, and the texts of each phrase."""

    capitalises_nouns = False

    def __init__(self, of_text: list[set[Phrase]]) -> None:
        self.of_text = of_text
        self.places: dict[Phrase, list[int]] = {}
        for place, phrases in enumerate(of_text):
            for phrase in phrases:
                self.places.setdefault(phrase, []).append(place)

    @abstractmethod
    def as_term(self, phrase: Phrase, places: Iterable[int]) -> str | None:
        """The dictionary form of a phrase, if it may be a whole noun phrase in these texts."""

    def follows_articles(self, phrase: Phrase, places: Iterable[int]) -> bool:
        """Whether a phrase often follows one of the commonest function words, as adverbs do not."""
        return False

    def may_be_verb(self, phrase: Phrase) -> bool:
        return True

    def cohesion(self, phrase: Phrase) -> float:
        """The share that a phrase has of the texts with the rarer of its outer words."""
        return len(self.places[phrase]) / min(len(self.places[(word,)]) for word in (phrase[0], phrase[-1]))


class WordPhrases(Side):
    """The phrases of a language with spaces. None begins or ends with a function word."""

    def __init__(self, texts: Sequence[str], language: str) -> None:
        self._inflection = Inflection(language)
        self._runs = [list(_runs(text)) for text in texts]
        runs = [run for of_text in self._runs for run in of_text]
        self._counts = Counter(word.casefold() for run in runs for word in run.words)
        self._inside = Counter(word for run in runs for word in run.words[run.opens :])
        known = filter(self._inflection.is_known, {word for run in runs for word in run.words})
        lemmas = {word.casefold(): self._inflection.lemma(word).casefold() for word in sorted(known)}
        self._lemmas = {lemma for word, lemma in lemmas.items() if lemma != word}
        self._base = cache(self._base_form)
        self._function_words = self._find_function_words(runs, len(texts))
        self.capitalises_nouns = base_language(language) in _CAPITALISING_NOUNS
        commonest = (word for word, _ in self._counts.most_common() if word in self._function_words)
        self._articles = set(islice(commonest, _MAX_ARTICLES))
        self._form_counts = Counter(map(self._base, self._counts))
        super().__init__([{phrase for run in runs for phrase, _ in self._spans(run)} for runs in self._runs])

    def as_term(self, phrase: Phrase, places: Iterable[int]) -> str | None:
        mentions = self._mentions(phrase, places)
        words = self._dictionary_form([mention.run for mention in mentions])
        if not words or self._is_fragment(mentions):
            return None
        if self.capitalises_nouns:
            is_noun = words[-1][0].isupper() and self._uncapitalised(words[-1]) == words[-1]
        else:
            is_noun = sum(mention.run.closes for mention in mentions) >= _MIN_CLOSING_SHARE * len(mentions)
        return " ".join(words) if is_noun else None

    def follows_articles(self, phrase: Phrase, places: Iterable[int]) -> bool:
        mentions = self._mentions(phrase, places)
        following = sum(not self._articles.isdisjoint(mention.before[:1]) for mention in mentions)
        return following >= _MIN_ARTICLE_SHARE * len(mentions)

    def may_be_verb(self, phrase: Phrase) -> bool:
        """Whether a phrase is one word that has more forms than a singular and a plural."""
        return len(phrase) == 1 and self._form_counts[phrase[0]] > 2

    def _mentions(self, phrase: Phrase, places: Iterable[int]) -> list[Mention]:
        return [
            _mention(run, span)
            for place in places
            for run in self._runs[place]
            for found, span in self._spans(run)
            if found == phrase
        ]

    def _spans(self, run: Run) -> Iterator[tuple[Phrase, slice]]:
        bases = tuple(map(self._base, run.words))
        edges = [at for at, word in enumerate(run.words) if word.casefold() not in self._function_words]
        for number, first in enumerate(edges):
            for last in edges[number : number + _MAX_WORDS]:
                if last - first < _MAX_WORDS:
                    yield bases[first : last + 1], slice(first, last + 1)

    def _find_function_words(self, runs: list[Run], text_count: int) -> set[str]:
        closing = Counter(run.words[-1].casefold() for run in runs if run.closes)
        triples = Counter(
            tuple(map(str.casefold, run.words[at : at + 3]))
            for run in runs
            for at in range(len(run.words) - 2)
        )
        # What mostly begins one phrase, as in "mot de passe", only seems a function word.
        heads = {words[0] for words, count in triples.items() if 2 * count > max(self._counts[words[0]], 4)}
        return {
            word
            for word, count in self._counts.items()
            if len(word) < _MIN_LETTERS
            or (
                len(word) <= _MAX_FUNCTION_LETTERS
                and word not in heads
                and count >= _MIN_FUNCTION_SHARE * text_count
                and closing[word] < _MIN_CLOSING_SHARE * count
            )
        }

    def _base_form(self, word: str) -> str:
        """The dictionary's lemma, or else the word with a shorter ending, or with its last part's lemma."""
        plain = word.casefold()
        if self._inflection.is_known(word):
            lemma = self._inflection.lemma(word).casefold()
            # The dictionary takes Spalten to Spalte, but Spalte to Spalt.
            return plain if plain in self._lemmas and self._counts[lemma] < self._counts[plain] else lemma
        if shorter := [form for form in self._inflection.forms(word)[1:] if form in self._counts]:
            return shorter[-1]
        for start in range(_MIN_LETTERS, len(word) - _MIN_LAST_PART + 1):
            if self._inflection.is_known(part := word[start:].capitalize()):
                return word[:start].casefold() + self._base(part)
        return plain

    def _dictionary_form(self, runs: list[Run]) -> tuple[str, ...]:
        """The commonest spelling with no ending, or with those that it has when no article precedes it."""
        spellings: Counter[tuple[str, ...]] = Counter()
        for words, opens, _ in runs:
            if all(map(self._is_base, words)) or (opens and any(map(self._is_base, (words[0], words[-1])))):
                spellings[self._uncapitalised(words[0]) if opens else words[0], *words[1:]] += 1
        if self.capitalises_nouns:
            return max(spellings, key=spellings.__getitem__, default=())
        best = max(
            spellings, key=lambda words: (all(map(self._is_base, words)), spellings[words]), default=()
        )
        return tuple(map(self._uncapitalised, best))

    def _is_base(self, word: str) -> bool:
        return self._base(word) == word.casefold()

    def _uncapitalised(self, word: str) -> str:
        """A word as it is written inside a sentence."""
        small, capitals = self._inside[word.lower()], self._inside[word]
        if not small and not capitals:
            return word if self.capitalises_nouns and self._inflection.lemma(word).istitle() else word.lower()
        # Where nouns have no capitals, titles still give them some.
        return word.lower() if small > (capitals if self.capitalises_nouns else 0) else word

    def _is_fragment(self, mentions: list[Mention]) -> bool:
        neighbours = Counter(
            neighbour
            for mention in mentions
            for side, words in enumerate((mention.before, mention.after))
            for neighbour in {(side, self._base(word)) for word in self._telling(words, mentions)}
        )
        return max(neighbours.values(), default=0) > MAX_NEIGHBOUR_SHARE * len(mentions)

    def _telling(self, words: list[str], mentions: list[Mention]) -> list[str]:
        """The neighbours that may belong to a phrase. One word may always have its article."""
        if len(mentions[0].run.words) > 1:
            return words[:1]
        # A word that only seems a function word, as in "somme de contrôle", occurs little elsewhere.
        is_rare = len(self._runs) > _RARITY * len(mentions)
        return [
            word
            for word in words[: 1 + is_rare]
            if word not in self._function_words or (is_rare and self._counts[word] < _RARITY * len(mentions))
        ]


def _mention(run: Run, span: slice) -> Mention:
    words = [word.casefold() for word in run.words]
    before, after = words[: span.start][::-1], words[span.stop :]
    return Mention(Run(run.words[span], run.opens and not before, run.closes and not after), before, after)


def _runs(text: str) -> Iterator[Run]:
    words: list[str] = []
    opens = True
    for token in canonical(without_spans(text, find_markup(text), " _ ")).split():
        found = _TOKEN.fullmatch(token)
        before, word, after = found.groups() if found and not found[2].isupper() else ("", "", "")
        if words and (before or not word):
            yield Run(tuple(words), opens, False)
            words, opens = [], False
        if word:
            words.append(word)
        if after:
            yield Run(tuple(words), opens, True)
            words = []
        if not words:
            opens = token[-1] in ".:!?"
    if words:
        yield Run(tuple(words), opens, True)
