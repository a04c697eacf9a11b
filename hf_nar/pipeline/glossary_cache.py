"""Keeping a pipeline's glossaries between its calls."""

import copy
import os
from collections import deque
from pathlib import Path
from typing import Any

from ..formats.glossaries.reading import open_glossary
from ..text.terms import Glossary

_KEPT = 4


class GlossaryCache:
    """The glossaries last used. One whose file or dict has changed is read again."""

    def __init__(self) -> None:
        self._kept: deque[tuple[Any, Glossary]] = deque(maxlen=_KEPT)

    def get(self, given: Any, languages: tuple[str, str]) -> Glossary | None:
        if given is None:
            return None
        state = languages, _state(given)
        for known, glossary in list(self._kept):
            if known == state:
                return glossary
        glossary = open_glossary(given, *languages)
        self._kept.appendleft((copy.deepcopy(state), glossary))
        return glossary


def _state(given: Any) -> Any:
    if isinstance(given, str | os.PathLike) and (path := Path(given).expanduser()).is_file():
        return path.resolve(), path.stat().st_mtime_ns, path.stat().st_size
    if isinstance(given, list | tuple) and any(isinstance(one, str | os.PathLike) for one in given):
        return list(map(_state, given))
    return given if isinstance(given, dict | list | tuple) else object()  # which equals nothing
