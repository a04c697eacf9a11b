"""Searching the shards of a memory as one index."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_128

from ..text.words import words
from .shards import (
    CALIBRATION_ENTRIES,
    HASH_MASK,
    ROW_MASK,
    Shard,
    rarity,
    run_starts,
    terms_by_row,
    word_hashes,
)

_CANDIDATES = 80
_SMALL_SHARD = 2048
_SMALL_SHARD_CANDIDATES = 8
# A search reads the postings of its rarest terms, up to about this many.
_MAX_POSTINGS = 40_000
# Beyond this many, a sample of the shards tells how rare the terms are that an input does not have.
_MAX_SHARDS_COUNTED = 8
# Up to this many entries, a tally for each is quicker than sorting the postings.
_MAX_TALLIED = 100_000
_TERM_BITS = 32


class Candidates(NamedTuple):
    """Sources that share rare terms with a text, each by the number of an entry that has it."""

    numbers: np.ndarray
    has_term: np.ndarray  # [candidates, the text's terms]
    rarity: np.ndarray  # of the text's terms
    masses: np.ndarray  # the rarity of all of each candidate's terms, and of all of the text's


class TextIndex:
    """Finds entries by their id, their source or its words. An entry's number is its place in the memory."""

    def __init__(self, shards: Sequence[Shard]) -> None:
        self._shards = shards
        self._firsts = np.cumsum([0, *map(len, shards)])
        sizes = [shard.source_count for shard in shards]
        self._source_count = sum(sizes)
        step = -(-len(shards) // _MAX_SHARDS_COUNTED) or 1
        self._counted = shards[::step]
        self._count_scale = self._source_count / max(sum(sizes[::step]), 1)

    def with_ids(self, ids: np.ndarray) -> np.ndarray:
        return self._find([shard.tables.by_id for shard in self._shards], ids)

    def with_sources(self, sources: np.ndarray) -> np.ndarray:
        return self._find([shard.tables.by_source for shard in self._shards], sources)

    def columns(self, numbers: np.ndarray, *names: str) -> list[np.ndarray]:
        """Some fields of `Rows`, for ascending `numbers`, of which there is at least one."""
        owned = list(self._by_shard(numbers))
        return [np.concatenate([getattr(shard.rows, name)[rows] for shard, rows in owned]) for name in names]

    def digest(self) -> str:
        """A digest of what the entries say, in their order, whatever their ids, dates and shards."""
        state = xxh3_128()
        for name in ("slots", "pairs"):
            for shard in self._shards:
                state.update(getattr(shard.rows, name))
        return state.hexdigest()

    def calibration_sample(self) -> list[int]:
        """A few entries, chosen by hash, so that the sample hardly changes as entries come, go or move."""
        if not self._shards:
            return []
        tables = [shard.tables.by_checksum for shard in self._shards]
        packed = np.concatenate(tables)
        numbers = packed.astype(np.uint16) + self._firsts[:-1].repeat(list(map(len, tables)))
        return numbers[np.lexsort((numbers, packed & HASH_MASK))[:CALIBRATION_ENTRIES]].tolist()

    def candidates(self, text: str) -> Candidates | None:
        """The sources that are likely to be most like `text`, or None if none shares a word with it."""
        text_words = word_hashes(words(text))
        terms, *_ = terms_by_row(text_words, np.zeros(len(text_words)))
        if not self._shards:
            return None
        starts, counts = np.array([shard.postings_of(terms) for shard in self._shards], np.int64).swapaxes(
            0, 1
        )
        if not counts.any():
            return None
        rarities = rarity(counts.sum(axis=0), self._source_count)
        numbers, shared = self._shared_rarity(starts, counts, rarities)
        return self._weigh(self._likeliest(numbers, shared, rarities.sum()), terms, rarities)

    def _shared_rarity(
        self, starts: np.ndarray, counts: np.ndarray, rarities: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Ascending numbers of entries, and the rarity of those of the rarer terms that each one has.

        `starts` and `counts` locate the postings, and are [shards, terms].
        """
        totals = counts.sum(axis=0)
        if totals.sum() > _MAX_POSTINGS:
            order = totals.argsort()
            counts = counts.copy()
            counts[:, order[totals[order].cumsum() - totals[order] > _MAX_POSTINGS]] = 0
        owners, terms = counts.nonzero()
        sizes, postings = counts[owners, terms], [shard.tables.postings for shard in self._shards]
        spans = zip(owners.tolist(), starts[owners, terms].tolist(), sizes.tolist(), strict=True)
        found = self._firsts[owners].repeat(sizes)
        found += np.concatenate([postings[owner][start : start + size] for owner, start, size in spans])
        if self._firsts[-1] <= _MAX_TALLIED:
            return np.arange(self._firsts[-1]), np.bincount(
                found, rarities[terms].repeat(sizes), self._firsts[-1]
            )
        packed = np.sort(found << _TERM_BITS | terms.repeat(sizes))
        firsts = run_starts(packed >> _TERM_BITS)
        return packed[firsts] >> _TERM_BITS, np.add.reduceat(rarities[packed & (1 << _TERM_BITS) - 1], firsts)

    def _likeliest(self, numbers: np.ndarray, shared: np.ndarray, text_mass: float) -> np.ndarray:
        masses = self._masses if len(numbers) == len(self._masses) else self._masses[numbers]
        chosen = set(_highest(shared / (masses + text_mass), _CANDIDATES).tolist())
        # A small shard, as of the latest corrections, cannot tell which of its words are common.
        for shard, first in zip(self._shards, self._firsts, strict=False):
            if len(shard) < _SMALL_SHARD and len(self._shards) > 1:
                start, end = numbers.searchsorted([first, first + len(shard)])
                chosen.update((start + _highest(shared[start:end], _SMALL_SHARD_CANDIDATES)).tolist())
        return numbers[sorted(chosen)]

    @cached_property
    def _masses(self) -> np.ndarray:
        """An estimate of each entry's mass in the whole memory, from that in its own shard."""
        sizes = np.array([shard.source_count for shard in self._shards])
        scales = (rarity(1, self._source_count) / rarity(1, sizes)).tolist()
        return np.concatenate([one.tables.masses * by for one, by in zip(self._shards, scales, strict=True)])

    def _weigh(self, numbers: np.ndarray, text_terms: np.ndarray, text_rarity: np.ndarray) -> Candidates:
        """Weigh all the terms of each candidate by their rarity in the whole memory as it is now."""
        sources, lengths = [], []
        for shard, rows in self._by_shard(numbers):
            lengths.append(shard.rows.lengths[rows])
            sources.append(shard.rows.words[_spans(shard.tables.word_starts[rows], lengths[-1])])
        places = np.arange(len(numbers)).repeat(np.concatenate(lengths))
        terms, sizes, rows = terms_by_row(np.concatenate(sources), places)
        counts = self._count_scale * sum(shard.postings_of(terms)[1] for shard in self._counted)
        rarities = rarity(np.maximum(counts, 1), self._source_count)

        at = terms.searchsorted(text_terms).clip(max=len(terms) - 1)
        (shared,) = (terms[at] == text_terms).nonzero()
        at = at[shared]
        rarities[at] = text_rarity[shared]
        has_term = np.zeros((len(numbers), len(text_terms)))
        has_term[rows[_spans(sizes.cumsum()[at] - sizes[at], sizes[at])], shared.repeat(sizes[at])] = 1
        masses = np.bincount(rows, rarities.repeat(sizes)) + text_rarity.sum()
        return Candidates(numbers, has_term, text_rarity, masses)

    def _by_shard(self, numbers: np.ndarray) -> Iterator[tuple[Shard, np.ndarray]]:
        """Ascending `numbers` as rows of the shards that have any."""
        bounds = numbers.searchsorted(self._firsts).tolist()
        for shard, first, start, end in zip(self._shards, self._firsts, bounds, bounds[1:], strict=False):
            if start < end:
                yield shard, numbers[start:end] - first

    def _find(self, tables: list[np.ndarray], wanted: np.ndarray) -> np.ndarray:
        """The ascending numbers of the entries with one of the `wanted` hashes in their shard's table."""
        wanted = np.sort(wanted)
        limits = np.repeat(wanted[run_starts(wanted)], 2)
        limits[1::2] |= ROW_MASK
        found = [np.zeros(0, np.int64)]
        for table, first in zip(tables, self._firsts, strict=False):
            bounds = table.searchsorted(limits)
            if np.count_nonzero(sizes := bounds[1::2] - bounds[::2]):
                found.append(table[_spans(bounds[::2], sizes)].astype(np.uint16) + first)
        return np.sort(np.concatenate(found))


def _spans(starts: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """The places in some spans, one span after another."""
    ends = sizes.cumsum()
    return (starts + sizes - ends).repeat(sizes) + np.arange(ends[-1])


def _highest(estimates: np.ndarray, count: int) -> np.ndarray:
    """The ascending places of the highest estimates above zero. Among equals, the newest stay."""
    # The best of a sample are a floor, which spares ranking most of them.
    sample = estimates[:: max(1, len(estimates) // (16 * count))]
    floor = np.sort(sample)[-count:][0] if len(sample) > count else 0
    (good,) = (estimates >= floor if floor else estimates > 0).nonzero()
    if len(good) > count:
        good = good[estimates[good] >= np.partition(estimates[good], -count)[-count]]
    return np.sort(good[estimates[good].argsort(kind="stable")[-count:]])
