"""A store on disk: immutable files, and a manifest whose replacement commits each change.

docs/datastore.md describes the format.
"""

import json
import logging
import os
import re
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from functools import cache
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import pyarrow as pa
from transformers import AutoTokenizer, PreTrainedTokenizerBase

from ..families.identity import ModelIdentity
from .config import KNNConfig
from .contents import Contents
from .index import IndexFile, KeyIndex, has_faiss, is_current, needs_index
from .parts import Part
from .shards import Shard, shard_name

logger = logging.getLogger(__name__)

FORMAT = "hf-nar datastore"
FORMAT_VERSION = 2
MANIFEST = "datastore.json"
LOCK = ".datastore.lock"
_UNFINISHED = ".datastore.unfinished"
_OWN_FILE = re.compile(r"(part|text)-[0-9a-f]{24}\.arrow|index-[0-9a-f]{24}\.faiss|tokenizer-[0-9a-f]{24}")
_PLAIN_FIELDS = ("src_lang", "tgt_lang", "ngram", "prefix")
_OPTIONAL_FIELDS = ("keep_duplicates", "keying")
_LOCK_POLL_SECONDS = 0.005


class Saved(NamedTuple):
    """A store as a folder has it."""

    contents: Contents
    revision: bytes
    sizes: dict[str, int]  # of its parts' and shards' files, by name


def is_store(folder: Path) -> bool:
    return (folder / MANIFEST).is_file()


def part_path(folder: Path, name: str) -> Path:
    return folder / _part_file(name)


def _part_file(name: str) -> str:
    return f"part-{name}.arrow"


def _shard_file(parts: tuple[str, ...]) -> str:
    return f"text-{shard_name(parts)}.arrow"


def finished_part(folder: Path, name: str, size: int) -> Part | None:
    """The part of this name and number of entries, if the folder has it undamaged."""
    try:
        part = Part.open(name, part_path(folder, name))
    except (OSError, pa.ArrowException):
        return None
    return part if len(part) == size else None


def revision(folder: Path) -> bytes | None:
    """A value that changes whenever the store in `folder` does, or None if there is no store."""
    try:
        return (folder / MANIFEST).read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None


def saved_version(folder: Path) -> int:
    return json.loads((folder / MANIFEST).read_bytes())["format_version"]


def read(folder: Path, earlier: Saved | None = None) -> Saved:
    """Open a store, but for the files that `earlier` has open.

    It takes no lock: if a writer gets in between, it starts again.
    """
    while True:
        manifest = revision(folder)
        if manifest is None:
            raise FileNotFoundError(f"{folder} is not a datastore: it has no {MANIFEST}.")
        try:
            return _open(folder, manifest, earlier)
        except (OSError, ValueError, LookupError, TypeError, AttributeError, pa.ArrowException) as error:
            if revision(folder) == manifest:
                cause = f"its manifest lacks {error}" if isinstance(error, KeyError) else error
                raise ValueError(f"Cannot open the datastore {folder}: {cause}") from error


def _open(folder: Path, revision: bytes, earlier: Saved | None) -> Saved:
    manifest = json.loads(revision)
    if not isinstance(manifest, dict) or manifest.get("format") != FORMAT:
        raise ValueError(f"its {MANIFEST} was not written by hf-nar.")
    if manifest["format_version"] not in range(1, FORMAT_VERSION + 1):
        raise ValueError(
            f"it has format version {manifest['format_version']}, and this hf-nar reads "
            f"up to version {FORMAT_VERSION}. Upgrade hf-nar."
        )

    def checked(name: str, size: int | None = None) -> Path:
        path = folder / name
        if not _OWN_FILE.fullmatch(name) or not path.exists():
            raise ValueError(f"{name} is missing. Copy the store again.")
        if size is not None and path.stat().st_size != size:
            raise ValueError(f"{name} has {path.stat().st_size} bytes, not {size}. Copy the store again.")
        return path

    opened = {part.name: part for part in earlier.contents.parts} if earlier else {}
    sizes = {_part_file(part["name"]): part["bytes"] for part in manifest["parts"]}
    parts = [
        opened.get(name) or Part.open(name, checked(_part_file(name), sizes[_part_file(name)]))
        for name in (part["name"] for part in manifest["parts"])
    ]
    shards = dict(_open_shards(folder, manifest.get("text_index", []), parts, earlier))
    index = manifest["index"]
    tokenizer_path = checked(manifest["tokenizer"])
    contents = Contents(
        **{name: manifest[name] for name in _PLAIN_FIELDS},
        **{name: manifest[name] for name in _OPTIONAL_FIELDS if name in manifest},
        model=ModelIdentity(**manifest["model"]),
        tokenizer=cache(lambda: AutoTokenizer.from_pretrained(tokenizer_path, trust_remote_code=False)),
        knn_config=KNNConfig(**manifest["knn_config"]),
        parts=tuple(parts),
        index=index and IndexFile(checked(index["file"], index["bytes"]), index["slots"]),
        known_shards=tuple(shards),
    )
    return Saved(contents, revision, sizes | {_shard_file(one.parts): size for one, size in shards.items()})


def _open_shards(
    folder: Path, listed: list[dict[str, Any]], parts: list[Part], earlier: Saved | None
) -> Iterator[tuple[Shard, int]]:
    """The shards that can be used, with their files' sizes. The others are made again from the entries."""
    opened = {shard.parts: shard for shard in earlier.contents.known_shards} if earlier else {}
    names = (part.name for part in parts)
    for record in listed:
        own = tuple(islice(names, record["parts"]))
        if record["file"] != _shard_file(own):  # a release that cuts words otherwise wrote it
            continue
        with suppress(OSError, LookupError, pa.ArrowException):
            yield opened.get(own) or Shard.open(own, folder / record["file"]), record["bytes"]


@cache
def _locks(folder: Path, process_id: int) -> tuple[threading.RLock, filelock.BaseFileLock]:
    """The folder's locks: one that threads queue for, and one that processes poll.

    There is one pair for each folder, so that a thread can take it twice, but none that a fork inherits.
    """
    return threading.RLock(), filelock.FileLock(folder / LOCK)


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Keep other writers out. The system releases the lock of a writer that is killed."""
    if folder.is_file():
        raise NotADirectoryError(f"{folder} is a file, and a datastore is a folder.")
    folder.mkdir(parents=True, exist_ok=True)
    among_threads, lock = _locks(folder.resolve(), os.getpid())
    with among_threads:
        try:
            lock.acquire(timeout=1, poll_interval=_LOCK_POLL_SECONDS)
        except filelock.Timeout:
            logger.warning("Waiting for another process to finish writing %s.", folder)
            lock.acquire(poll_interval=_LOCK_POLL_SECONDS)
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


def write(folder: Path, contents: Contents, present: Saved | None = None) -> Saved:
    """Save a store in `folder`, which the caller holds with `writing`.

    Files that the folder already has are kept, and users' own are left alone. If `present` is what the
    folder has, its files are not checked again.
    """
    listed = set(os.listdir(folder))
    trusted = {name: size for name, size in present.sizes.items() if name in listed} if present else {}
    sizes = {}

    def put(name: str, item: Part | Shard) -> int:
        if name not in trusted and not (
            isinstance(item, Part) and finished_part(folder, item.name, len(item))
        ):
            with publishing(folder / name) as draft:
                item.write(draft)
        sizes[name] = trusted.get(name) or (folder / name).stat().st_size
        return sizes[name]

    tokenizer_name = f"tokenizer-{contents.keys_digest}"
    if tokenizer_name not in listed:
        with publishing(folder / tokenizer_name) as draft:
            _write_tokenizer(contents.tokenizer(), draft)
    index = _write_index(folder, contents)
    manifest = {
        "format": FORMAT,
        "format_version": FORMAT_VERSION,
        **{name: getattr(contents, name) for name in (*_PLAIN_FIELDS, *_OPTIONAL_FIELDS)},
        "model": asdict(contents.model),
        "tokenizer": tokenizer_name,
        "knn_config": asdict(contents.knn_config),
        "parts": [{"name": part.name, "bytes": put(_part_file(part.name), part)} for part in contents.parts],
        "text_index": [
            {"file": (name := _shard_file(shard.parts)), "bytes": put(name, shard), "parts": len(shard.parts)}
            for shard in contents.shards
        ],
        "index": index
        and {"file": index.path.name, "bytes": index.path.stat().st_size, "slots": index.slots},
    }
    # A field to a line. With `indent`, json takes longer over a large store than all the rest of an edit.
    fields = ",\n".join(f' "{name}": {json.dumps(value)}' for name, value in manifest.items())
    new_revision = f"{{\n{fields}\n}}\n".encode()
    _sync_names(folder)
    with publishing(folder / MANIFEST) as draft:
        draft.write_bytes(new_revision)
    _sync_names(folder)

    for name in listed - {tokenizer_name, index and index.path.name, *sizes}:
        if _OWN_FILE.fullmatch(name):
            try:
                _delete(folder / name)
            except PermissionError:  # Windows keeps a file that is mapped
                logger.warning("%s is still open somewhere, and is left for a later change to delete.", name)
    return Saved(replace(contents, index=index, known_shards=contents.shards), new_revision, sizes)


def _sync_names(folder: Path) -> None:
    """Make the renames so far outlast a power cut, where the system has a way to."""
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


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
