"""Opening a memory, whatever it is kept in."""

import gzip
import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO, Any, cast

from ..text.entries import Entry
from .aligned import find_pair, read_aligned
from .po import read_catalog
from .reading import decode_text, naming_errors
from .records import read_json_lines, read_records
from .tables import read_table
from .tmx import read_tmx
from .units import Unit, complete_entries
from .xliff import read_xliff

_TABLE_SEPARATORS = {".csv": ",", ".tsv": "\t", ".tab": "\t", ".txt": "\t"}
_JSON_SUFFIXES = (".jsonl", ".ndjson", ".json")
_CATALOG_SUFFIXES = (".po", ".pot", ".mo")
XLIFF_SUFFIXES = (".xlf", ".xliff", ".sdlxliff", ".mqxliff")
MEMORY_ONLY_SUFFIXES = (".tmx", ".mo", ".csv", ".tsv", *_JSON_SUFFIXES, ".parquet")
_SUFFIXES = (".tmx", *XLIFF_SUFFIXES, *_CATALOG_SUFFIXES, *_TABLE_SEPARATORS, *_JSON_SUFFIXES, ".parquet")


def is_hub_name(name: str) -> bool:
    """Whether `name` is owner/repository[:configuration], and not a mistyped path."""
    return (
        re.fullmatch(r"\w[\w.-]*/[\w.-]+(:[\w.-]+)?", name) is not None
        and not Path(name).parent.exists()
        and _format_suffix(Path(name)) not in _SUFFIXES
    )


def read_entries(memory: Any, src_lang: str, tgt_lang: str, split: str = "train") -> list[Entry]:
    """Read a file, a dataset (an object, a folder or a name on the Hub), or any iterable of records."""
    if src_lang.casefold() == tgt_lang.casefold():
        raise ValueError(f"The source and target languages are both '{src_lang}'.")
    is_path = isinstance(memory, str | os.PathLike)
    name = os.fspath(memory) if is_path else "The memory"
    with naming_errors(name):
        if is_path:
            return complete_entries(_read_path(name, src_lang, tgt_lang, split), name)
        return complete_entries(read_records(_split_of(memory, split), src_lang, tgt_lang), name)


def read_sources(name: str, src_lang: str, tgt_lang: str) -> list[Entry]:
    """A memory's entries or, from a file of source text alone, one with an empty target for each line."""
    path = Path(name).expanduser()
    suffix = _format_suffix(path)
    if (
        path.is_file()
        and (suffix == ".txt" or suffix not in _SUFFIXES)
        and not find_pair(path, src_lang, tgt_lang)
    ):
        with naming_errors(name):
            lines = enumerate(decode_text(_read_bytes(path)).split("\n"), 1)
            entries = [Entry(str(number), line.strip(), "") for number, line in lines if line.strip()]
            if not entries:
                raise ValueError("It has no text.")
        # A .txt file may also be a table.
        if suffix != ".txt" or 2 * sum("\t" in entry.source for entry in entries) <= len(entries):
            return entries
    return read_entries(name, src_lang, tgt_lang)


def _format_suffix(path: Path) -> str:
    return Path(path.name.lower().removesuffix(".gz")).suffix


def _read_path(name: str, src_lang: str, tgt_lang: str, split: str) -> Iterator[Unit]:
    path = Path(name).expanduser()
    suffix = _format_suffix(path)
    if pair := find_pair(path, src_lang, tgt_lang):
        yield from read_aligned(*(decode_text(_read_bytes(side)) for side in pair))
    elif not path.exists() and not is_hub_name(name):
        raise FileNotFoundError(f"{name}: No such file or folder.")
    elif not path.is_file() or suffix == ".parquet":
        yield from read_records(_split_of(_load_dataset(path), split), src_lang, tgt_lang)
    elif suffix == ".tmx":
        with _open(path) as file:
            yield from read_tmx(file, src_lang, tgt_lang)
    elif suffix in XLIFF_SUFFIXES:
        yield from read_xliff(_read_bytes(path), src_lang, tgt_lang)
    elif path.suffix.lower() in _CATALOG_SUFFIXES:
        yield from read_catalog(path, src_lang, tgt_lang)
    elif suffix in _JSON_SUFFIXES:
        yield from read_json_lines(decode_text(_read_bytes(path)), src_lang, tgt_lang)
    elif suffix in _TABLE_SEPARATORS:
        yield from read_table(decode_text(_read_bytes(path)), src_lang, tgt_lang, _TABLE_SEPARATORS[suffix])
    else:
        raise ValueError(
            f"Unknown kind of file. A memory's name ends in one of {', '.join(_SUFFIXES)}, "
            f"or it is one of two aligned files such as corpus.{src_lang} and corpus.{tgt_lang}."
        )


def _open(path: Path) -> IO[bytes]:
    return cast(IO[bytes], gzip.open(path)) if path.suffix.lower() == ".gz" else path.open("rb")


def _read_bytes(path: Path) -> bytes:
    with _open(path) as file:
        return file.read()


def _load_dataset(path: Path) -> Any:
    import datasets  # slow to import, and plain files do without it

    if path.is_file():
        return datasets.Dataset.from_parquet(str(path))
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
