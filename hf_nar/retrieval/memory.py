"""A translation memory's text, and the look-up of entries by their source."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cached_property
from itertools import count
from typing import NamedTuple

import numpy as np

from ..text.entries import Entry, canonical
from ..text.words import words

_SHORTLIST = 64
# Keeps a word that a tiny memory has seen from counting for nothing beside one that it has not.
_RARITY_SMOOTHING = 20
# Once a chosen entry covers a word, the word counts this much towards choosing the next.
_COVERED_DISCOUNT = 0.5


class Match(NamedTuple):
    """An entry that was found for a piece, with its similarity."""

    entry: int
    similarity: float  # Dice overlap of words and word pairs, weighted by their rarity


class TranslationMemory:
    """Finds entries by their source, exactly or by similarity.

    Of entries with the same source, context and plural form, only the last one counts.
    """

    def __init__(self, entries: Sequence[Entry]) -> None:
        self.entries = entries
        self._newest: dict[str, dict[tuple[str, str], int]] = defaultdict(dict)
        for index, entry in enumerate(entries):
            self._newest[canonical(entry.source)][entry.context, entry.plural] = index

    def exact_match(self, text: str, context: str = "", plural: str = "") -> Entry | None:
        """The entry for `text` that fits best: by its plural form, then by its context, then the newest.

        An entry with no form or context fits better than one with another.
        """
        numbers = sorted(self._newest.get(canonical(text), {}).values(), reverse=True)
        return max(
            (self.entries[number] for number in numbers),
            key=lambda one: (one.plural == plural, not one.plural, one.context == context, not one.context),
            default=None,
        )

    @cached_property
    def overruled(self) -> np.ndarray:
        """Which entries a newer one contradicts."""
        newest = (self.entries[self._newest[canonical(e.source)][e.context, e.plural]] for e in self.entries)
        return np.array(
            [old.target != new.target for old, new in zip(self.entries, newest, strict=True)], bool
        )

    def similar(self, text: str, limit: int = _SHORTLIST) -> list[Match]:
        """Entries like `text`: first the best, then those that add most to what is already covered."""
        return self._index.search(text, limit)

    @cached_property
    def _index(self) -> "_WordIndex":
        current = sorted(
            number
            for rivals in self._newest.values()
            for number in {self.entries[one].target: one for one in sorted(rivals.values())}.values()
        )
        return _WordIndex([self.entries[index].source for index in current], current)


class _WordIndex:
    """An inverted index of words and pairs of adjacent words, held in flat arrays."""

    def __init__(self, sources: Sequence[str], entry_numbers: Sequence[int]) -> None:
        self._entry_numbers = entry_numbers
        word_ids: dict[str, int] = defaultdict(count().__next__)
        flat: list[int] = []
        lengths = []
        for source in sources:
            source_words = words(source)
            flat.extend(map(word_ids.__getitem__, source_words))
            lengths.append(len(source_words))
        self._word_ids = dict(word_ids)

        ids, rows = np.array(flat, np.int64), np.repeat(np.arange(len(sources), dtype=np.int32), lengths)
        within_source = rows[1:] == rows[:-1]
        terms = np.concatenate([ids, _pair_terms(ids)[within_source]])
        rows = np.concatenate([rows, rows[1:][within_source]])
        order = np.argsort(terms, kind="stable")
        terms, rows = terms[order], rows[order]
        is_first = (np.diff(terms, prepend=-1) != 0) | (np.diff(rows, prepend=-1) != 0)

        self._rows = rows[is_first]
        self._terms, counts = np.unique(terms[is_first], return_counts=True)
        self._starts = np.concatenate([[0], np.cumsum(counts)])
        self._masses = np.bincount(self._rows, np.repeat(self._rarity(counts), counts), len(sources))

    def search(self, text: str, limit: int) -> list[Match]:
        unseen: dict[str, int] = defaultdict(count(len(self._word_ids)).__next__)
        ids = np.array([self._word_ids.get(word, unseen[word]) for word in words(text)], np.int64)
        terms = np.unique(np.concatenate([ids, _pair_terms(ids)]))
        first, last = (self._starts[np.searchsorted(self._terms, terms, side)] for side in ("left", "right"))
        if not (last > first).any():
            return []
        rarity = self._rarity(last - first)
        posting_rows = np.concatenate([self._rows[start:end] for start, end in zip(first, last, strict=True)])
        posting_terms = np.repeat(np.arange(len(terms)), last - first)
        masses = self._masses + rarity.sum()
        # Rounded, so that equal entries tie whatever the order of summation.
        similarity = (2 * np.bincount(posting_rows, rarity[posting_terms], len(masses)) / masses).round(9)

        shortlist = _best_rows(similarity)
        if limit < len(shortlist):
            place = np.full(len(masses), -1)
            place[shortlist] = np.arange(len(shortlist))
            has_term = np.zeros((len(shortlist) + 1, len(terms)))  # the last row takes the unlisted
            has_term[place[posting_rows], posting_terms] = 1
            shortlist = shortlist[_cover(has_term[:-1] / masses[shortlist, None], rarity, limit)]
        return [Match(self._entry_numbers[row], float(similarity[row])) for row in shortlist]

    def _rarity(self, counts: np.ndarray) -> np.ndarray:
        return np.log((len(self._entry_numbers) + _RARITY_SMOOTHING) / (counts + 0.5))


def _pair_terms(word_ids: np.ndarray) -> np.ndarray:
    return (word_ids[:-1] + 1) << 32 | word_ids[1:]


def _best_rows(similarity: np.ndarray) -> np.ndarray:
    """The rows of a shortlist: most similar first, and newest first among equals."""
    rows = np.flatnonzero(similarity)
    if len(rows) > _SHORTLIST:
        rows = rows[similarity[rows] >= np.partition(similarity[rows], -_SHORTLIST)[-_SHORTLIST]]
    return rows[np.lexsort((-rows, -similarity[rows]))][:_SHORTLIST]


def _cover(term_shares: np.ndarray, rarity: np.ndarray, limit: int) -> list[int]:
    chosen: list[int] = []
    for _ in range(limit):
        gains = (term_shares * rarity).sum(axis=1).round(9)
        gains[chosen] = -1
        chosen.append(int(gains.argmax()))
        rarity = np.where(term_shares[chosen[-1]] > 0, rarity * _COVERED_DISCOUNT, rarity)
    return chosen
