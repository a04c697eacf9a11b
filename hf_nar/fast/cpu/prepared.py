"""The file that holds a graph's rounded matrices, which is kept in the user's cache folder."""

import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import NamedTemporaryFile, TemporaryDirectory

import platformdirs
import torch
import xxhash

from ...families.weights import Linear
from .rounding import VERSION, rounded

_ALIGNMENT = 64
_MIN_KEPT_BYTES = 2**22  # less is rounded sooner than it is found
_MAX_CACHE_BYTES = 2**33
_IN_USE_SECONDS = 3600  # another process may be writing or about to open a file this new


def cache_folder() -> Path:
    return Path(os.environ.get("HF_NAR_CACHE") or platformdirs.user_cache_path("hf-nar")) / "engines"


class Prepared:
    """Lays out rounded matrices in a file, and rounds them only if no such file is to be had."""

    def __init__(self) -> None:
        self._layers: list[tuple[Linear, bool, list[int]]] = []
        self._size = 0

    def add(self, linear: Linear, is_mixed: bool) -> list[int]:
        """Where each array of the layer's `Rounded` will start."""
        (outputs, inputs), starts = linear.shape, []
        for size in (4 * inputs, 4 * outputs, inputs * outputs):
            starts.append(self._size + -self._size % _ALIGNMENT)
            self._size = starts[-1] + size
        self._layers.append((linear, is_mixed, starts))
        return starts

    @contextmanager
    def file(self, keep: bool) -> Iterator[Path]:
        """The file, for as long as it takes to open it. Without a usable cache it is a temporary one."""
        if keep and self._size >= _MIN_KEPT_BYTES and (path := self._kept()):
            yield path
        else:
            with TemporaryDirectory(prefix="hf-nar-", ignore_cleanup_errors=True) as folder:
                yield self._write(Path(folder) / "matrices.int8")

    def _kept(self) -> Path | None:
        path = cache_folder() / f"{self._digest()}.int8"
        try:
            if path.is_file() and path.stat().st_size == self._size:
                with suppress(OSError):  # a cache may be read-only
                    os.utime(path)
            else:
                path.parent.mkdir(parents=True, exist_ok=True)
                self._write(path)
                _trim(path.parent)
        except OSError:
            return None
        return path

    def _digest(self) -> str:
        digest = xxhash.xxh3_128(str(VERSION).encode())
        for linear, is_mixed, _ in self._layers:
            digest.update(repr((linear.shape, linear.matrices[0].dtype, is_mixed)).encode())
            for matrix in linear.matrices:
                digest.update(matrix.contiguous().view(torch.uint8).numpy().data)
        return digest.hexdigest()

    def _write(self, path: Path) -> Path:
        """Write the whole file or none of it. Processes that do so at once write the same."""
        with NamedTemporaryFile(dir=path.parent, suffix=".part", delete=False) as file:
            try:
                for linear, is_mixed, starts in self._layers:
                    for start, array in zip(starts, rounded(linear, is_mixed), strict=True):
                        file.seek(start)
                        file.write(array.data)
                file.flush()
                os.fsync(file.fileno())
                file.close()
                return Path(file.name).replace(path)
            finally:
                Path(file.name).unlink(missing_ok=True)


def _trim(folder: Path) -> None:
    """Delete the files that were used longest ago, until the rest fit."""
    with suppress(OSError):  # another process is at it too
        files = sorted(((path.stat(), path) for path in folder.iterdir()), key=lambda one: -one[0].st_mtime)
        total = 0
        for status, path in files:
            total += status.st_size
            if total > _MAX_CACHE_BYTES and time.time() - status.st_mtime > _IN_USE_SECONDS:
                path.unlink()
