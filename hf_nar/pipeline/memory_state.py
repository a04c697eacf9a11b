"""Telling whether a memory that a pipeline was given has changed since it was read."""

import os
from contextlib import suppress
from pathlib import Path
from typing import Any

from ..formats.aligned import memory_files
from ..retrieval.store import as_memory_list


class MemoryState:
    """The records in a memory's lists, and the dates of its files. A store looks after itself."""

    def __init__(self, memory: Any, src_lang: str | None, tgt_lang: str | None) -> None:
        self._copy = _copied(memory)
        names = [
            os.path.expanduser(one) for one in as_memory_list(memory) if isinstance(one, str | os.PathLike)
        ]
        self._stamps = _stamps(memory_files(names, src_lang, tgt_lang))

    def is_that_of(self, memory: Any) -> bool:
        """A file that has gone counts as unchanged, since what was read from it still serves."""
        return (memory is self._copy or memory == self._copy) and (
            _stamps(set(self._stamps)).items() <= self._stamps.items()
        )


def _copied(value: Any) -> Any:
    """A copy of nested lists and dicts, with all else in them shared."""
    if isinstance(value, list):
        return list(map(_copied, value))
    if isinstance(value, tuple) and not all(isinstance(one, str) for one in value):
        return tuple(map(_copied, value))
    return {key: _copied(one) for key, one in value.items()} if isinstance(value, dict) else value


def _stamps(paths: set[Path]) -> dict[Path, tuple[int, int]]:
    stamps = {}
    for path in filter(Path.is_file, paths):
        with suppress(FileNotFoundError):
            status = path.stat()
            stamps[path] = status.st_mtime_ns, status.st_size
    return stamps
