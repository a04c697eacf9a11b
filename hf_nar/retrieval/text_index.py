"""Searching the shards of a memory as one index."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from xxhash import xxh3_128

from ..text.words import words
from .shards import CALIBRATION_ENTRIES, ROW_MASK, Shard, rarity, run_starts, terms_by_row, word_hashes

_CANDIDATES = 128
# A search reads the postings of its rarest terms, up to about this many.
_MAX_POSTINGS = 40_000
# Beyond this many, a sample of the shards tells how rare the terms are that an input does not have.
_MAX_SHARDS_COUNTED = 8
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
        sizes = [int(shard.tables.source_count[0]) for shard in shards]
        self._source_count = sum(sizes)
        # A small shard finds nothing very rare.
        self._mass_scales = rarity(np.ones(1), self._source_count) / [rarity(np.ones(1), n)[0] for n in sizes]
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
        ranked = sorted(
            (int(packed) >> int(ROW_MASK).bit_length(), int(first) + int(packed & ROW_MASK))
            for shard, first in zip(self._shards, self._firsts, strict=False)
            for packed in shard.tables.by_checksum
        )
        return [number for _, number in ranked[:CALIBRATION_ENTRIES]]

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
        return self._weigh(self._likeliest(starts, counts, rarities), terms, rarities)

    def _likeliest(self, starts: np.ndarray, counts: np.ndarray, rarities: np.ndarray) -> np.ndarray:
        """The candidates' numbers, by the rarer terms and by the masses that each shard has saved.

        `starts` and `counts` locate the postings, and are [shards, terms].
        """
        totals = counts.sum(axis=0)
        order = totals.argsort()
        counts = counts.copy()
        counts[:, order[totals[order].cumsum() - totals[order] > _MAX_POSTINGS]] = 0
        owners, terms = counts.nonzero()
        sizes = counts[owners, terms]
        spans = zip(owners.tolist(), starts[owners, terms].tolist(), sizes.tolist(), strict=True)
        rows = np.concatenate(
            [self._shards[i].tables.postings[start : start + size] for i, start, size in spans]
        )
        packed = (rows.astype(np.int64) << _TERM_BITS) + np.repeat(
            self._firsts[owners] << _TERM_BITS | terms, sizes
        )
        packed.sort()
        firsts = run_starts(packed >> _TERM_BITS)
        numbers = packed[firsts] >> _TERM_BITS
        if len(numbers) <= _CANDIDATES:
            return numbers
        shared = np.add.reduceat(rarities[packed & (1 << _TERM_BITS) - 1], firsts)
        masses = np.concatenate([shard.tables.masses[own] for shard, own in self._by_shard(numbers)])
        scales = np.repeat(self._mass_scales, np.diff(numbers.searchsorted(self._firsts)))
        estimates = shared / (masses * scales + rarities.sum())
        good = (estimates >= np.partition(estimates, -_CANDIDATES)[-_CANDIDATES]).nonzero()[0]
        # Among equals, the newest stay.
        return np.sort(numbers[good[estimates[good].argsort(kind="stable")[-_CANDIDATES:]]])

    def _weigh(self, numbers: np.ndarray, text_terms: np.ndarray, text_rarity: np.ndarray) -> Candidates:
        """Weigh all the terms of each candidate by their rarity in the whole memory as it is now."""
        sources = [
            shard.rows.words[start:end]
            for shard, rows in self._by_shard(numbers)
            for start, end in zip(
                *(shard.tables.word_starts[at].tolist() for at in (rows, rows + 1)), strict=True
            )
        ]
        places = np.repeat(np.arange(len(numbers)), list(map(len, sources)))
        terms, sizes, rows = terms_by_row(np.concatenate(sources), places)
        counts = self._count_scale * sum(shard.postings_of(terms)[1] for shard in self._counted)
        rarities = rarity(np.maximum(counts, 1), self._source_count)

        in_text = text_terms.searchsorted(terms).clip(max=len(text_terms) - 1)
        is_shared = text_terms[in_text] == terms
        rarities[is_shared] = text_rarity[in_text[is_shared]]
        has_term = np.zeros((len(numbers), len(text_terms)))
        has_term[rows[np.repeat(is_shared, sizes)], np.repeat(in_text[is_shared], sizes[is_shared])] = 1
        masses = np.bincount(rows, np.repeat(rarities, sizes)) + text_rarity.sum()
        return Candidates(numbers, has_term, text_rarity, masses)

    def _by_shard(self, numbers: np.ndarray) -> Iterator[tuple[Shard, np.ndarray]]:
        """Ascending `numbers` as rows of the shards that have any."""
        bounds = numbers.searchsorted(self._firsts).tolist()
        for shard, first, start, end in zip(self._shards, self._firsts, bounds, bounds[1:], strict=False):
            if start < end:
                yield shard, numbers[start:end] - first

    def _find(self, tables: list[np.ndarray], wanted: np.ndarray) -> np.ndarray:
        """The ascending numbers of the entries with one of the `wanted` hashes in their shard's table."""
        if not tables:
            return np.zeros(0, np.int64)
        wanted = np.unique(wanted)
        limits = np.stack([wanted, wanted | ROW_MASK], axis=1)
        bounds = np.array([table.searchsorted(limits) for table in tables])
        owners, found = (bounds[..., 0] < bounds[..., 1]).nonzero()
        spans = bounds[owners, found]
        packed = [
            tables[i][start:end] for i, (start, end) in zip(owners.tolist(), spans.tolist(), strict=True)
        ]
        rows = np.concatenate([wanted[:0], *packed]).astype(np.uint16)
        return np.sort(rows + np.repeat(self._firsts[owners], spans[:, 1] - spans[:, 0]))
