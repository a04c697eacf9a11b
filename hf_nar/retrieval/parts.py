"""A part: some entries and, once computed, their keys, as one immutable Arrow table."""

import hashlib
import json
import unicodedata
from bisect import bisect_right
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch

from ..text.entries import Entry
from .ngrams import pool_ngrams

# With keys: the unit of a build's progress, of its sharing out, and of what a removal rewrites.
ENTRIES_PER_PART = 1024
# Without keys, and for a shard of the text index. A removal rewrites one, and a look-up visits all.
MAX_TEXT_ENTRIES = 16_384
_MAX_CACHED_ENTRIES = 4096


class Keys(NamedTuple):
    """Keys with their tokens, one row for each target token.

    The n-gram value at a row is its token and the n - 1 before it.
    """

    vectors: np.ndarray  # float16 [rows, width]
    tokens: np.ndarray  # int32 [rows]
    log_probs: np.ndarray  # float16 [rows]: what the model thought of each token in its own sentence


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:24]


def read_table(path: Path) -> pa.Table:
    table = pa.ipc.open_stream(pa.memory_map(str(path))).read_all()
    table.validate()
    return table


def write_table(table: pa.Table, path: Path) -> None:
    with path.open("wb") as file, pa.ipc.new_stream(file, table.schema) as writer:
        writer.write_table(table)


def key_columns(keys: Sequence[Keys]) -> dict[str, pa.Array]:
    """One flat list for each entry, in each of the columns that `Keys` names."""
    return {
        name: pa.LargeListArray.from_arrays(
            np.cumsum([0, *(array.size for array in arrays)]), np.concatenate([a.ravel() for a in arrays])
        )
        for name, arrays in zip(Keys._fields, zip(*keys, strict=True), strict=True)
    }


@dataclass(frozen=True, eq=False)
class Part:
    """A run of a store's entries, with or without their keys, that is saved as one file."""

    name: str  # a digest of what it was made from, so a file of this name never needs making again
    table: pa.Table

    @classmethod
    def of_text(cls, entries: Sequence[Entry]) -> "Part":
        columns = {
            name: values
            for name, values in zip(Entry._fields, zip(*entries, strict=True), strict=True)
            if name not in Entry._field_defaults or any(values)
        }
        table = pa.table({name: pa.array(values, pa.string()) for name, values in columns.items()})
        return cls(digest(columns), table)

    @classmethod
    def open(cls, name: str, path: Path) -> "Part":
        """Map the file: keys are read from disk when they are used."""
        return cls(name, read_table(path))

    @classmethod
    def joining(cls, parts: Sequence["Part"]) -> "Part":
        """One part of several that have no keys."""
        table = pa.concat_tables([part.table for part in parts], promote_options="default")
        columns = {name: table[name].fill_null("") for name in table.column_names}
        return cls(digest([part.name for part in parts]), pa.table(columns).combine_chunks())

    def write(self, path: Path) -> None:
        write_table(self.table, path)

    def __len__(self) -> int:
        return self._size

    @cached_property
    def _size(self) -> int:
        return self.table.num_rows

    @cached_property
    def has_keys(self) -> bool:
        return "vectors" in self.table.column_names

    @property
    def entries(self) -> list[Entry]:
        blank = [""] * len(self)
        return list(map(Entry, *(blank if one is None else one.to_pylist() for one in self._text_columns)))

    def entry(self, row: int) -> Entry:
        return Entry._make("" if one is None else one[row].as_py() for one in self._text_columns)

    def rows_with(self, some_words: Sequence[str]) -> np.ndarray:
        """The rows that have each of the words within their source or their target, in any letter case."""
        is_found = np.ones(len(self), bool)
        for word in some_words:
            forms = {unicodedata.normalize(form, word) for form in ("NFC", "NFD")}
            is_found &= np.any(
                [
                    pc.match_substring(self.table[side], form, ignore_case=True).to_numpy()
                    for side in ("source", "target")
                    for form in forms
                ],
                axis=0,
            )
        return is_found.nonzero()[0]

    @cached_property
    def key_count(self) -> int:
        return int(self.offsets[-1]) if self.has_keys else 0

    @cached_property
    def offsets(self) -> np.ndarray:
        """The first row of each entry's keys, and then the number of rows."""
        return (
            self._lists("tokens").offsets.to_numpy() if self.has_keys else np.zeros(len(self) + 1, np.int64)
        )

    @cached_property
    def keys(self) -> Keys:
        vectors, tokens, log_probs = (self._lists(name).values.to_numpy() for name in Keys._fields)
        return Keys(vectors.reshape(len(tokens), len(vectors) // max(len(tokens), 1)), tokens, log_probs)

    def keys_of(self, entry: int) -> Keys:
        rows = slice(*self.offsets[entry : entry + 2])
        return Keys(*(array[rows] for array in self.keys))

    def keeping(self, kept: Sequence[int] | np.ndarray) -> "Part":
        rows = np.array(kept, np.int64)
        return Part(digest(self.name, hashlib.sha256(rows.tobytes()).hexdigest()), self.table.take(rows))

    @cached_property
    def text(self) -> "Part":
        """The entries alone, under the same name, and so not to be saved."""
        return (
            Part(self.name, self.table.drop_columns(list(Keys._fields))) if self.has_keys else replace(self)
        )

    def pooled(self, ngram: int) -> "Part":
        """Keys of single states made into n-gram keys, which takes no model."""
        if not self.key_count:
            return self
        keys = [self.keys_of(entry) for entry in range(len(self))]
        for entry, (vectors, *rest) in enumerate(keys):
            means = pool_ngrams(torch.from_numpy(vectors.astype(np.float32))[None], ngram)[0]
            keys[entry] = Keys(means.half().numpy(), *rest)
        columns = {name: self.table[name] for name in self.table.column_names} | key_columns(keys)
        return Part(digest(self.name, "pooled", ngram), pa.table(columns))

    @cached_property
    def _text_columns(self) -> list[pa.ChunkedArray | None]:
        return [self.table[name] if name in self.table.column_names else None for name in Entry._fields]

    def _lists(self, name: str) -> pa.LargeListArray:
        column = self.table[name]
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


class Entries(Sequence[Entry]):
    """The entries of some parts, each read when it is asked for."""

    def __init__(self, parts: Sequence[Part]) -> None:
        self._parts = parts
        self._firsts = list(accumulate(map(len, parts), initial=0))
        self._read: dict[int, Entry] = {}

    def locate(self, number: int) -> tuple[Part, int]:
        """The part that has an entry, and its row there."""
        owner = bisect_right(self._firsts, number) - 1
        return self._parts[owner], number - self._firsts[owner]

    def __getitem__(self, number: int) -> Entry:  # type: ignore[override]
        if (entry := self._read.get(number)) is None:
            if len(self._read) >= _MAX_CACHED_ENTRIES:
                self._read = {}
            entry = self._read[number] = Part.entry(*self.locate(number))
        return entry

    def __len__(self) -> int:
        return self._firsts[-1]

    def __iter__(self) -> Iterator[Entry]:
        return (entry for part in self._parts for entry in part.entries)


def text_runs(entries: Sequence[Entry], size: int | None = None) -> list[Sequence[Entry]]:
    size = size or MAX_TEXT_ENTRIES
    return [entries[start : start + size] for start in range(0, len(entries), size)]


def text_parts(entries: Sequence[Entry], for_keys: bool = False) -> tuple[Part, ...]:
    return tuple(map(Part.of_text, text_runs(entries, ENTRIES_PER_PART if for_keys else None)))


def ready_for_keys(parts: Sequence[Part]) -> list[Part]:
    """The parts, with those that lack keys cut to the size of those that have them."""
    return [one for part in parts for one in ([part] if part.has_keys else text_parts(part.entries, True))]
