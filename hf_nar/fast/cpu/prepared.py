"""The file that holds a graph's rounded matrices, which is kept in the user's cache folder."""

import hashlib
import io
import logging
import os
import re
import time
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any, BinaryIO
from uuid import uuid4

import platformdirs
import torch
import xxhash

from ...families.weights import Linear
from .rounding import VERSION, rounded

_ALIGNMENT = 64
_CHECKSUM_BYTES = 16  # at the file's start, of all that follows
_MIN_KEPT_BYTES = 2**22  # less is rounded sooner than it is found
_MAX_CACHE_BYTES = 2**33
_IN_USE_SECONDS = 3600  # another process may be writing or about to open a file this new
_OWN_NAME = re.compile(r"[0-9a-f]{32}\.(int8|part)")

_warn_once = cache(logging.getLogger(__name__).warning)


def cache_folder() -> Path:
    folder = os.environ.get("HF_NAR_CACHE") or platformdirs.user_cache_dir("hf-nar")
    return Path(os.path.expanduser(folder), "engines")


class Prepared:
    """Lays out rounded matrices in a file, and rounds them only if no such file is to be had."""

    def __init__(self) -> None:
        self._layers: list[tuple[Linear, bool, list[int]]] = []
        self._size = _CHECKSUM_BYTES

    def add(self, linear: Linear, is_mixed: bool) -> list[int]:
        """Where each array of the layer's `Rounded` will start."""
        (outputs, inputs), starts = linear.shape, []
        for size in (4 * inputs, 4 * outputs, inputs * outputs):
            starts.append(self._size + -self._size % _ALIGNMENT)
            self._size = starts[-1] + size
        self._layers.append((linear, is_mixed, starts))
        return starts

    def kept(self) -> Path | None:
        """The file in the cache folder. None if it is not worth keeping, or if the folder cannot take it."""
        if self._size < _MIN_KEPT_BYTES:
            return None
        path = cache_folder() / f"{self._digest()}.int8"
        try:
            if _is_intact(path):
                with suppress(OSError):  # a cache may be read-only
                    os.utime(path)
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                _trim(path.parent, self._size)
                self._save(path)
        except OSError as error:
            _warn_once(
                f"Fast mode cannot keep its weights in {path.parent} ({error.strerror}), so it prepares them "
                "at each start. HF_NAR_CACHE names another folder."
            )
            return None
        return path

    def in_memory(self) -> memoryview:
        self._write(file := io.BytesIO())
        return file.getbuffer()

    def _digest(self) -> str:
        digest = xxhash.xxh3_128(str(VERSION).encode())
        for linear, is_mixed, starts in self._layers:
            digest.update(repr((linear.shape, linear.matrices[0].dtype, is_mixed, starts)).encode())
            for matrix in linear.matrices:
                digest.update(matrix.contiguous().view(torch.uint8).numpy().data)
        return digest.hexdigest()

    def _write(self, file: BinaryIO) -> None:
        for linear, is_mixed, starts in self._layers:
            for start, array in zip(starts, rounded(linear, is_mixed), strict=True):
                file.seek(start)
                file.write(array.data)

    def _save(self, path: Path) -> None:
        """Write the whole file or none of it. Processes that do so at once write the same."""
        draft = path.with_name(f"{uuid4().hex}.part")  # a temporary file would be for its owner only
        try:
            with draft.open("x+b") as file:
                self._write(file)
                checksum = _checksum(file)
                file.seek(0)
                file.write(checksum)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def _checksum(file: Any) -> bytes:
    file.seek(_CHECKSUM_BYTES)
    return hashlib.file_digest(file, xxhash.xxh3_128).digest()  # type: ignore[arg-type]


def _is_intact(path: Path) -> bool:
    """Any bytes make a matrix, so a damaged file would give nonsense and no error."""
    with suppress(OSError), path.open("rb") as file:
        return file.read(_CHECKSUM_BYTES) == _checksum(file)
    return False


def _trim(folder: Path, needed: int) -> None:
    """Delete what a killed process left, and the files used longest ago, until `needed` more bytes fit."""
    with suppress(OSError):  # another process is at it too
        files = [(path.stat(), path) for path in folder.iterdir() if _OWN_NAME.fullmatch(path.name)]
        total = needed
        for status, path in sorted(files, key=lambda one: -one[0].st_mtime):
            is_unwanted = path.suffix == ".part" or total + status.st_size > _MAX_CACHE_BYTES
            if is_unwanted and time.time() - status.st_mtime > _IN_USE_SECONDS:
                path.unlink()
            else:
                total += status.st_size
