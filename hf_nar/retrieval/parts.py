"""A part: some entries and, once computed, their keys, as one immutable Arrow table."""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import torch

from ..text.entries import Entry
from .ngrams import pool_ngrams

# The unit of a build's progress, of its sharding, and of what a removal rewrites.
ENTRIES_PER_PART = 1024


class Keys(NamedTuple):
    """Keys with their tokens, one row for each target token.

    The n-gram value at a row is its token and the n - 1 before it.
    """

    vectors: np.ndarray  # float16 [rows, width]
    tokens: np.ndarray  # int32 [rows]
    log_probs: np.ndarray  # float16 [rows]: what the model thought of each token in its own sentence


def digest(*values: object) -> str:
    return hashlib.sha256(json.dumps(values).encode()).hexdigest()[:24]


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
        table = pa.ipc.open_stream(pa.memory_map(str(path))).read_all()
        table.validate()
        return cls(name, table)

    def write(self, path: Path) -> None:
        with path.open("wb") as file, pa.ipc.new_stream(file, self.table.schema) as writer:
            writer.write_table(self.table)

    def __len__(self) -> int:
        return self.table.num_rows

    @property
    def has_keys(self) -> bool:
        return "vectors" in self.table.column_names

    @cached_property
    def entries(self) -> list[Entry]:
        present, blank = self.table.column_names, [""] * len(self)
        columns = (self.table[name].to_pylist() if name in present else blank for name in Entry._fields)
        return list(map(Entry, *columns))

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

    def keeping(self, kept: Sequence[int]) -> "Part":
        return Part(digest(self.name, list(kept)), self.table.take(list(kept)))

    def pooled(self, ngram: int) -> "Part":
        """Keys of single states made into n-gram keys, which takes no model."""
        if not self.offsets[-1]:
            return self
        keys = [self.keys_of(entry) for entry in range(len(self))]
        for entry, (vectors, *rest) in enumerate(keys):
            means = pool_ngrams(torch.from_numpy(vectors.astype(np.float32))[None], ngram)[0]
            keys[entry] = Keys(means.half().numpy(), *rest)
        columns = {name: self.table[name] for name in self.table.column_names} | key_columns(keys)
        return Part(digest(self.name, "pooled", ngram), pa.table(columns))

    def _lists(self, name: str) -> pa.LargeListArray:
        column = self.table[name]
        return column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()


def text_parts(entries: Sequence[Entry]) -> tuple[Part, ...]:
    starts = range(0, len(entries), ENTRIES_PER_PART)
    return tuple(Part.of_text(entries[start : start + ENTRIES_PER_PART]) for start in starts)
