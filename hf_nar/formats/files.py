"""Opening a memory, whatever it is kept in."""

import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from ..text.entries import Entry
from .aligned import find_pair, read_aligned
from .drafts import WithDrafts
from .locales import find_keyed_pair
from .reading import naming_errors, read_text
from .records import read_records
from .registry import FORMATS, formats_of
from .units import Unit, complete_entries


def is_hub_name(name: str) -> bool:
    """Whether `name` is owner/repository[:configuration], and not a mistyped path."""
    return (
        re.fullmatch(r"\w[\w.-]*/[\w.-]+(:[\w.-]+)?", name) is not None
        and not Path(name).parent.exists()
        and _format_suffix(Path(name)) not in _memory_suffixes()
    )


def read_entries(memory: Any, src_lang: str, tgt_lang: str, split: str = "train") -> list[Entry]:
    """Read a file, a dataset (an object, a folder or a name on the Hub), or any iterable of records."""
    if src_lang.casefold() == tgt_lang.casefold():
        raise ValueError(f"The source and target languages are both '{src_lang}'.")
    is_path = isinstance(memory, str | os.PathLike)
    name = os.fspath(memory) if is_path else "The memory"
    with naming_errors(name):
        if is_path:
            units = _read_path(name, src_lang, tgt_lang, split)
            return complete_entries(units, name, takes_drafts=isinstance(memory, WithDrafts))
        return complete_entries(read_records(_split_of(memory, split), src_lang, tgt_lang), name)


def read_sources(name: str, src_lang: str, tgt_lang: str) -> list[Entry]:
    """A memory's entries or, from a file of source text alone, one with an empty target for each line."""
    path = Path(name).expanduser()
    suffix = _format_suffix(path)
    if (
        path.is_file()
        and (suffix == ".txt" or suffix not in _memory_suffixes())
        and not find_pair(path, src_lang, tgt_lang)
    ):
        with naming_errors(name):
            lines = enumerate(read_text(path).split("\n"), 1)
            entries = [Entry(str(number), line.strip(), "") for number, line in lines if line.strip()]
            if not entries:
                raise ValueError("It has no text.")
        # A .txt file may also be a table.
        if suffix != ".txt" or 2 * sum("\t" in entry.source for entry in entries) <= len(entries):
            return entries
    return read_entries(name, src_lang, tgt_lang)


def _format_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _memory_suffixes() -> list[str]:
    return list(dict.fromkeys(suffix for row in FORMATS if row.read_memory for suffix in row.suffixes))


def _read_path(name: str, src_lang: str, tgt_lang: str, split: str) -> Iterable[Unit]:
    path = Path(name).expanduser()
    if pair := find_pair(path, src_lang, tgt_lang):
        return read_aligned(*map(read_text, pair))
    if not path.exists() and not is_hub_name(name):
        raise FileNotFoundError(f"{name}: No such file or folder.")
    if not path.is_file():
        return read_records(_split_of(_load_dataset(path), split), src_lang, tgt_lang)
    rows = formats_of(_format_suffix(path))
    if find_keyed_pair(path, src_lang, tgt_lang):
        rows = [row for row in rows if row.is_keyed]
    for row in rows:
        if row.read_memory:
            return row.read_memory(path, src_lang, tgt_lang)
    raise ValueError(
        f"Unknown kind of file. A memory's name ends in one of {', '.join(_memory_suffixes())}, "
        f"or it is one of two aligned files such as corpus.{src_lang} and corpus.{tgt_lang}."
    )


def _load_dataset(path: Path) -> Any:
    import datasets  # slow to import, and plain files do without it

    if (path / "state.json").exists() or (path / "dataset_dict.json").exists():
        return datasets.load_from_disk(path)
    if path.is_dir():
        raise ValueError("This folder is neither a datastore nor a saved dataset. Name the files in it.")
    repository, _, configuration = path.as_posix().partition(":")
    return datasets.load_dataset(repository, configuration or None)


def _split_of(dataset: Any, split: str) -> Iterable[Any]:
    if not isinstance(dataset, Mapping):
        return dataset
    if split in dataset:
        return dataset[split]
    only = next(iter(dataset.values())) if len(dataset) == 1 else None
    if only is None or isinstance(only, str):
        raise ValueError(f"It has no '{split}' split. Pass one split, or a list of (source, target) pairs.")
    return only
