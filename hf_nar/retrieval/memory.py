"""A translation memory's text, and the look-up of entries by their source."""

from collections.abc import Collection, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..text.entries import Entry, best_entry, canonical
from .parts import text_runs
from .shards import Shard, hashes, run_starts
from .text_index import TextIndex

_SHORTLIST = 64
# Once a chosen entry covers a word, the word counts this much towards choosing the next.
_COVERED_DISCOUNT = 0.5


class Match(NamedTuple):
    """An entry that was found for a piece, with its similarity."""

    entry: int
    similarity: float  # Dice overlap of words and word pairs, weighted by their rarity


class TranslationMemory:
    """Finds entries by their source, exactly or by similarity.

    Of entries with the same source, context and plural form, only the last one counts. Under
    `keep_duplicates` it is still the exact match, but all are found by similarity.
    """

    def __init__(
        self, entries: Sequence[Entry], shards: Sequence[Shard] | None = None, keep_duplicates: bool = False
    ) -> None:
        self.entries, self._keep_duplicates = entries, keep_duplicates
        self.index = TextIndex([Shard.of(run) for run in text_runs(entries)] if shards is None else shards)

    def exact_match(self, text: str, context: str = "", plural: str = "") -> Entry | None:
        """The entry for `text` that fits best."""
        source = canonical(text)
        numbers = self.index.with_sources(hashes([source]))
        if len(numbers) > 1:  # a memory may have "OK" thousands of times
            numbers = np.sort(numbers[_last_of_each(*self.index.columns(numbers, "slots"))])
        found = (self.entries[number] for number in numbers.tolist())
        return best_entry([entry for entry in found if canonical(entry.source) == source], context, plural)

    def with_ids(self, ids: Collection[str]) -> dict[int, Entry]:
        found = {number: self.entries[number] for number in self.index.with_ids(hashes(ids)).tolist()}
        return {number: entry for number, entry in found.items() if entry.id in ids}

    def ids_among(self, ids: Collection[str]) -> set[str]:
        """The `ids` that are taken. It goes by their hashes, so very rarely a free one is among them."""
        wanted = hashes(ids)
        numbers = self.index.with_ids(wanted)
        taken = set(self.index.columns(numbers, "ids")[0].tolist()) if len(numbers) else set()
        return {one for one, hashed in zip(ids, wanted.tolist(), strict=True) if hashed in taken}

    def with_sources(self, sources: Collection[str]) -> dict[int, Entry]:
        """The entries for some canonical sources, by number and oldest first."""
        found = {number: self.entries[number] for number in self.index.with_sources(hashes(sources)).tolist()}
        return {number: entry for number, entry in found.items() if canonical(entry.source) in sources}

    @cached_property
    def overruled(self) -> np.ndarray:
        """Which entries a newer one contradicts."""
        if self._keep_duplicates or not self.entries:
            return np.zeros(len(self.entries), bool)
        slots, pairs = self.index.columns(np.arange(len(self.entries)), "slots", "pairs")
        newest = _last_of_each(slots)
        return pairs != pairs[newest[slots[newest].searchsorted(slots)]]

    def similar(self, text: str, limit: int = _SHORTLIST) -> list[Match]:
        """Entries like `text`: first the best, then those that add most to what is already covered."""
        found = self.index.candidates(text)
        if found is None:
            return []
        shares = found.has_term / found.masses[:, None]
        # Rounded, so that equal entries tie whatever the order of summation.
        similarity = (2 * shares @ found.rarity).round(9)
        numbers, places = self._in_force(found.numbers)
        best = np.lexsort((-numbers, -similarity[places]))[:_SHORTLIST]
        if limit < len(best):
            best = best[_cover(shares[places[best]], found.rarity, limit)]
        return list(map(Match, numbers[best].tolist(), similarity[places[best]].tolist()))

    def _in_force(self, candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The entries that count for the candidates' sources, and the place of each one's candidate.

        Entries that say the same count once.
        """
        (wanted,) = self.index.columns(candidates, "sources")
        numbers = self.index.with_sources(wanted)
        if len(numbers) == len(set(wanted.tolist())):
            return numbers, np.arange(len(numbers))
        sources, slots, pairs = self.index.columns(numbers, "sources", "slots", "pairs")
        kept = np.arange(len(numbers)) if self._keep_duplicates else np.sort(_last_of_each(slots))
        kept = kept[_last_of_each(pairs[kept])]
        order = wanted.argsort()
        return numbers[kept], order[wanted[order].searchsorted(sources[kept])]


def _last_of_each(values: np.ndarray) -> np.ndarray:
    """The last place of each distinct value, in the order of the values."""
    order = values.argsort()
    return np.maximum.reduceat(order, run_starts(values[order]))


def _cover(term_shares: np.ndarray, rarity: np.ndarray, limit: int) -> list[int]:
    discounts = np.where(term_shares > 0, _COVERED_DISCOUNT, 1.0)
    # Of equal gains the first wins, whatever the order of summation.
    handicaps = np.arange(len(term_shares)) * 1e-14
    chosen: list[int] = []
    for _ in range(limit):
        chosen.append(best := int((term_shares.dot(rarity) - handicaps).argmax()))
        handicaps[best] = np.inf
        rarity = rarity * discounts[best]
    return chosen
