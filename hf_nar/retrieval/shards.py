"""A shard of the text index: hashes of the words, sources and ids of some entries, in immutable arrays."""

import zlib
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from xxhash import xxh3_64_intdigest

from ..text.entries import Entry, canonical
from ..text.words import words
from .parts import digest, read_table, write_table

# A hash leaves its low bits free for a row, so that one plain sort orders both.
ROW_MASK = np.uint64(0xFFFF)
HASH_MASK = ~ROW_MASK
CALIBRATION_ENTRIES = 16
_PAIR_FACTOR = np.uint64(0x9E3779B97F4A7C15)
# Keeps a word that a tiny memory has seen from counting for nothing beside one that it has not.
_RARITY_SMOOTHING = 20
_LAYOUT_VERSION = 1
# How this is read goes into each shard's name, so a change in what a word is retires the saved ones.
_PROBE = " Cafe\u0301\u00a0Straße's e-mail_2\u202f3.5% <b>&x…’ 打开 ファイル ภาษา हिन्दी كَتَب\n"


class Rows(NamedTuple):
    """What a shard knows of each entry. All but the lengths are hashes."""

    ids: np.ndarray
    sources: np.ndarray
    slots: np.ndarray  # source, context and plural form: a newer entry for the same slot overrules
    pairs: np.ndarray  # source and target
    checksums: np.ndarray  # of the source
    lengths: np.ndarray  # in words
    words: np.ndarray  # of all the sources, one after another


class Tables(NamedTuple):
    """The orders in which a shard is searched. They follow from its rows."""

    by_id: np.ndarray  # sorted hashes, each with its row
    by_source: np.ndarray
    by_checksum: np.ndarray  # only the first few
    word_starts: np.ndarray
    terms: np.ndarray  # sorted hashes of words and of pairs of adjacent words
    term_starts: np.ndarray
    postings: np.ndarray  # each term's rows, with one row for each distinct source
    masses: np.ndarray  # the sum of each row's rarities within this shard
    source_count: np.ndarray


@dataclass(frozen=True, eq=False)
class Shard:
    """The index of the entries of some adjacent parts."""

    parts: tuple[str, ...]  # their names
    rows: Rows
    tables: Tables

    @classmethod
    def of(cls, entries: Sequence[Entry], parts: tuple[str, ...] = ()) -> "Shard":
        sources = [canonical(entry.source) for entry in entries]
        both, split = list(zip(sources, entries, strict=True)), list(map(words, sources))
        rows = Rows(
            ids=hashes(entry.id for entry in entries),
            sources=hashes(sources),
            slots=hashes(f"{source}\0{entry.context}\0{entry.plural}" for source, entry in both),
            pairs=hashes(f"{source}\0{entry.target}" for source, entry in both),
            checksums=np.array([zlib.crc32(_encoded(entry.source)) for entry in entries], np.uint32),
            lengths=np.array(list(map(len, split)), np.int32),
            words=word_hashes(chain.from_iterable(split)),
        )
        return cls(parts, rows, _tables(rows))

    @classmethod
    def joining(cls, shards: Sequence["Shard"], parts: tuple[str, ...]) -> "Shard":
        rows = Rows(*map(np.concatenate, zip(*(shard.rows for shard in shards), strict=True)))
        return cls(parts, rows, _tables(rows))

    def keeping(self, is_kept: np.ndarray, parts: tuple[str, ...]) -> "Shard":
        kept_words = self.rows.words[np.repeat(is_kept, self.rows.lengths)]
        rows = Rows._make([*(column[is_kept] for column in self.rows[:-1]), kept_words])
        return Shard(parts, rows, _tables(rows))

    @classmethod
    def open(cls, parts: tuple[str, ...], path: Path) -> "Shard":
        """Map the file: only what a search touches is read."""
        table = read_table(path)
        arrays = {name: table[name].chunk(0).values.to_numpy() for name in table.column_names}
        return cls(
            parts,
            Rows._make(arrays[name] for name in Rows._fields),
            Tables._make(arrays[name] for name in Tables._fields),
        )

    def write(self, path: Path) -> None:
        arrays = self.rows._asdict() | self.tables._asdict()
        columns = {name: pa.LargeListArray.from_arrays([0, len(one)], one) for name, one in arrays.items()}
        write_table(pa.table(columns), path)

    def __len__(self) -> int:
        return len(self.rows.ids)

    @cached_property
    def source_count(self) -> int:
        return int(self.tables.source_count[0])

    def postings_of(self, terms: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Where each term's postings start, and how many there are."""
        known, starts = self.tables.terms, self.tables.term_starts
        places = known.searchsorted(terms)
        first = starts[places]
        return first, starts[places + (known[places] == terms)] - first


@lru_cache(maxsize=4096)
def shard_name(parts: tuple[str, ...]) -> str:
    return digest(_LAYOUT_VERSION, canonical(_PROBE), words(_PROBE), parts)


def hashes(texts: Iterable[str]) -> np.ndarray:
    return np.fromiter(map(xxh3_64_intdigest, map(_encoded, texts)), np.uint64) & HASH_MASK


def word_hashes(some_words: Iterable[str]) -> np.ndarray:
    return np.fromiter(map(_word_hash, some_words), np.uint64)


def terms_by_row(source_words: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The distinct terms, how many rows have each, and those rows, given the row of each word."""
    rows = rows.astype(np.uint64)
    pairs = (source_words[:-1] * _PAIR_FACTOR + source_words[1:]) & HASH_MASK | rows[1:]
    packed = np.concatenate([source_words & HASH_MASK | rows, pairs[rows[1:] == rows[:-1]]])
    packed.sort()
    packed = packed[run_starts(packed)]
    terms = packed & HASH_MASK
    starts = run_starts(terms)
    return terms[starts], np.append(starts[1:], len(terms)) - starts, packed.astype(np.uint16)


def run_starts(values: np.ndarray) -> np.ndarray:
    """Where each run of equal values starts."""
    is_first = np.ones(len(values), bool)
    np.not_equal(values[1:], values[:-1], out=is_first[1:])
    return is_first.nonzero()[0]


def rarity(counts: np.ndarray | int, source_count: np.ndarray | int) -> np.ndarray:
    return np.log((source_count + _RARITY_SMOOTHING) / (counts + 0.5))


@lru_cache(maxsize=2**15)
def _word_hash(word: str) -> int:
    return xxh3_64_intdigest(_encoded(word))


def _encoded(text: str) -> bytes:
    return text.encode(errors="surrogatepass")


def _tables(rows: Rows) -> Tables:
    numbers = np.arange(len(rows.ids), dtype=np.uint64)
    by_source = np.sort(rows.sources | numbers)
    is_listed = np.zeros(len(numbers), bool)
    is_listed[by_source[run_starts(by_source & HASH_MASK)].astype(np.uint16)] = True
    listed_words = rows.words[np.repeat(is_listed, rows.lengths)]
    terms, counts, postings = terms_by_row(listed_words, np.repeat(numbers, rows.lengths * is_listed))
    source_count = int(is_listed.sum())
    masses = np.bincount(postings, np.repeat(rarity(counts, source_count), counts), len(numbers))
    return Tables(
        by_id=np.sort(rows.ids | numbers),
        by_source=by_source,
        by_checksum=np.sort(rows.checksums * (ROW_MASK + np.uint64(1)) | numbers)[
            :CALIBRATION_ENTRIES
        ].copy(),
        word_starts=np.concatenate([[0], np.cumsum(rows.lengths)]),
        # The last is above every hash, so that a search never runs off the end.
        terms=np.append(terms, HASH_MASK | ROW_MASK),
        term_starts=np.concatenate([[0], np.cumsum(counts)]).astype(np.uint32),
        postings=postings,
        masses=masses.astype(np.float32),
        source_count=np.array([source_count]),
    )
