"""A store on disk: immutable files, and a manifest whose replacement commits each change.

docs/datastore.md describes the format.
"""

import json
import logging
import os
import re
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from functools import cache
from pathlib import Path
from typing import Any

import filelock
import pyarrow as pa
from transformers import AutoTokenizer, PreTrainedTokenizerBase

from ..families.identity import ModelIdentity
from .config import KNNConfig
from .index import IndexFile, KeyIndex, has_faiss, is_current, needs_index
from .parts import Part, digest

logger = logging.getLogger(__name__)

FORMAT = "hf-nar datastore"
FORMAT_VERSION = 1
MANIFEST = "datastore.json"
LOCK = ".datastore.lock"
_UNFINISHED = ".datastore.unfinished"
_OWN_FILE = re.compile(r"part-[0-9a-f]{24}\.arrow|index-[0-9a-f]{24}\.faiss|tokenizer-[0-9a-f]{24}")


@dataclass(frozen=True)
class Contents:
    """All that a store holds and saves."""

    src_lang: str
    tgt_lang: str
    ngram: int
    prefix: str
    model: ModelIdentity
    tokenizer: Callable[[], PreTrainedTokenizerBase]  # loaded when it is first needed
    knn_config: KNNConfig
    parts: tuple[Part, ...] = ()
    index: IndexFile | None = None

    @property
    def keys_digest(self) -> str:
        """A digest of all that keys depend on, apart from the entries."""
        return digest(self.model.digests["float32"], self.src_lang, self.tgt_lang, self.prefix, self.ngram)


def is_store(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def part_path(folder: Path, name: str) -> Path:
    return folder / f"part-{name}.arrow"


def finished_part(folder: Path, name: str, size: int) -> Part | None:
    """The part of this name and number of entries, if the folder has it undamaged."""
    try:
        part = Part.open(name, part_path(folder, name))
    except (OSError, pa.ArrowException):
        return None
    return part if len(part) == size else None


def revision(folder: Path) -> bytes | None:
    """A value that changes whenever the store in `folder` does, or None if there is no store."""
    return (folder / MANIFEST).read_bytes() if is_store(folder) else None


def read(folder: Path) -> tuple[Contents, bytes]:
    """The store and its revision. It takes no lock: if a writer gets in between, it starts again."""
    while True:
        manifest = revision(folder)
        if manifest is None:
            raise FileNotFoundError(f"{folder} is not a datastore: it has no {MANIFEST}.")
        try:
            return _open(folder, json.loads(manifest)), manifest
        except (OSError, ValueError, LookupError, TypeError, AttributeError, pa.ArrowException) as error:
            if revision(folder) == manifest:
                cause = f"its manifest lacks {error}" if isinstance(error, KeyError) else error
                raise ValueError(f"Cannot open the datastore {folder}: {cause}") from error


def _open(folder: Path, manifest: dict[str, Any]) -> Contents:
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise ValueError(f"its {MANIFEST} was not written by hf-nar.")
    if manifest["format_version"] != FORMAT_VERSION:
        raise ValueError(
            f"it has format version {manifest['format_version']}, and this hf-nar reads "
            f"version {FORMAT_VERSION}. Upgrade hf-nar."
        )

    def checked(name: str, size: int | None = None) -> Path:
        path = folder / name
        if not _OWN_FILE.fullmatch(name) or not path.exists():
            raise ValueError(f"{name} is missing. Copy the store again.")
        if size is not None and path.stat().st_size != size:
            raise ValueError(f"{name} has {path.stat().st_size} bytes, not {size}. Copy the store again.")
        return path

    parts = [
        Part.open(part["name"], checked(part_path(folder, part["name"]).name, part["bytes"]))
        for part in manifest["parts"]
    ]
    index = manifest["index"]
    tokenizer_path = checked(manifest["tokenizer"])
    return Contents(
        **{name: manifest[name] for name in ("src_lang", "tgt_lang", "ngram", "prefix")},
        model=ModelIdentity(**manifest["model"]),
        tokenizer=cache(lambda: AutoTokenizer.from_pretrained(tokenizer_path, trust_remote_code=False)),
        knn_config=KNNConfig(**manifest["knn_config"]),
        parts=tuple(parts),
        index=index and IndexFile(checked(index["file"], index["bytes"]), index["slots"]),
    )


@cache
def _lock(folder: Path, process_id: int) -> filelock.BaseFileLock:
    """The folder's lock.

    There is one for each folder, so that a thread can take it twice, but none that a fork inherits.
    """
    return filelock.FileLock(folder / LOCK)


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Keep other writers out. The system releases the lock of a writer that is killed."""
    if folder.is_file():
        raise NotADirectoryError(f"{folder} is a file, and a datastore is a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    lock = _lock(folder.resolve(), os.getpid())
    try:
        lock.acquire(timeout=1)
    except filelock.Timeout:
        logger.warning("Waiting for another process to finish writing %s.", folder)
        lock.acquire()
    try:
        yield
    finally:
        shutil.rmtree(folder / _UNFINISHED, ignore_errors=True)
        lock.release()


@contextmanager
def publishing(path: Path) -> Iterator[Path]:
    """Give a draft to write, which then appears at `path` whole or not at all."""
    draft = path.parent / _UNFINISHED / f"{os.getpid()}-{path.name}"
    draft.parent.mkdir(exist_ok=True)
    _delete(draft)
    yield draft
    for file in draft.iterdir() if draft.is_dir() else [draft]:
        with file.open("rb+") as opened:
            os.fsync(opened.fileno())
    draft.replace(path)


def write(folder: Path, contents: Contents) -> None:
    """Save a store in `folder`, which the caller holds with `writing`.

    Files that the folder already has are kept, and users' own are left alone.
    """
    for part in contents.parts:
        if finished_part(folder, part.name, len(part)) is None:
            with publishing(part_path(folder, part.name)) as draft:
                part.write(draft)
    tokenizer_path = folder / f"tokenizer-{contents.keys_digest}"
    if not tokenizer_path.exists():
        with publishing(tokenizer_path) as draft:
            _write_tokenizer(contents.tokenizer(), draft)
    index = _write_index(folder, contents)
    manifest = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        **{name: getattr(contents, name) for name in ("src_lang", "tgt_lang", "ngram", "prefix")},
        "model": asdict(contents.model),
        "tokenizer": tokenizer_path.name,
        "knn_config": asdict(contents.knn_config),
        "parts": [
            {"name": part.name, "bytes": part_path(folder, part.name).stat().st_size}
            for part in contents.parts
        ],
        "index": index
        and {"file": index.path.name, "bytes": index.path.stat().st_size, "slots": index.slots},
    }
    with publishing(folder / MANIFEST) as draft:
        draft.write_text(json.dumps(manifest, indent=1) + "\n")

    in_use = {
        tokenizer_path,
        index and index.path,
        *(part_path(folder, part.name) for part in contents.parts),
    }
    for path in folder.iterdir():
        if _OWN_FILE.fullmatch(path.name) and path not in in_use:
            _delete(path)


def _write_tokenizer(tokenizer: PreTrainedTokenizerBase, path: Path) -> None:
    try:
        tokenizer.save_pretrained(path)
    except Exception as error:  # tokenizers reports a full disk as a bare Exception
        raise OSError(f"Could not save the tokenizer: {error}") from error


def _write_index(folder: Path, contents: Contents) -> IndexFile | None:
    saved = contents.index
    if saved and saved.path.exists() and is_current(saved, contents.parts):
        path = folder / saved.path.name
        if not path.exists():
            with publishing(path) as draft:
                shutil.copyfile(saved.path, draft)
        return saved._replace(path=path)
    if not needs_index(contents.parts) or not has_faiss():
        return None
    index = KeyIndex.covering(contents.parts, saved)
    path = folder / f"index-{os.urandom(12).hex()}.faiss"
    with publishing(path) as draft:
        index.write(draft)
    return IndexFile(path, index.slots)


def _delete(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)
