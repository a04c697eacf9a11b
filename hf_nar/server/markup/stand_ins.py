"""A text on its way through the pipeline, and the stand-ins that carry a protocol's markup along."""

import re
from collections.abc import Callable, Sequence
from itertools import count
from typing import NamedTuple

from ...pipeline.translation import Translation


class Prepared(NamedTuple):
    """A client's text as segments for the pipeline, and the way back from their translations."""

    sources: list[str]
    finish: Callable[[Sequence[Translation]], str]


Prepare = Callable[[str], Prepared]


class StandIns:
    """Placeholders such as {0}, which the pipeline keeps, for markup that it does not know.

    They are numbered in order, so that two segments which differ only in their ids match exactly.
    """

    def __init__(self, text: str) -> None:
        taken = set(re.findall(r"\{\d+\}", text))
        self._free = (name for number in count() if (name := f"{{{number}}}") not in taken)
        self._originals: dict[str, str] = {}
        self._names: dict[str, str] = {}

    def new_name(self) -> str:
        return next(self._free)

    def hide(self, markup: str) -> str:
        """The placeholder that stands for `markup`."""
        if markup not in self._names:
            self._names[markup] = self.show_as(self.new_name(), markup)
        return self._names[markup]

    def show_as(self, shown: str, markup: str) -> str:
        """Let `shown`, which the pipeline keeps and the text does not have otherwise, stand for `markup`."""
        self._originals[shown] = markup
        return shown

    def restore(self, translation: str, escape: Callable[[str], str] = str) -> str:
        """Put the markup back, and `escape` the text around it."""
        known = "|".join(map(re.escape, self._originals)) or "(?!)"
        parts = re.split(f"({known})", translation)
        return "".join(
            self._originals[part] if place % 2 else escape(part) for place, part in enumerate(parts)
        )


def prepare_plain(text: str) -> Prepared:
    return Prepared([text], lambda translations: translations[0].text)
