"""A text file that is edited, and saved again with its own encoding and line ends."""

import codecs
import re
from collections.abc import Iterable
from typing import NamedTuple

from .reading import decoded

BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_LINE_END = re.compile(r"\r\n?|\n")


class Replacement(NamedTuple):
    """New text for the stretch from `start` to `end`."""

    start: int
    end: int
    text: str


class SavedText(NamedTuple):
    """A file's text, with what it takes to write it back as it was saved."""

    text: str  # with Unix line ends
    line_ends: list[str]  # the file's own, one for each of the text's
    encoding: str
    mark: bytes = b""
    errors: str = "backslashreplace"  # the codec's handler of what the encoding cannot hold

    @classmethod
    def of(cls, text: str, encoding: str, mark: bytes = b"") -> "SavedText":
        return cls(_LINE_END.sub("\n", text), _LINE_END.findall(text), encoding, mark)

    def edited(self, replacements: Iterable[Replacement]) -> "SavedText":
        """The text with the replacements made.

        Every other line keeps its end, and a new line ends like the one that it was put into.
        """
        chunks: list[str] = []
        line_ends: list[str] = []
        position = line = 0
        # Insertions at one place stay in the order given.
        for start, end, new in sorted(replacements, key=lambda replacement: replacement[:2]):
            first = line + self.text.count("\n", position, start)
            line_ends += self.line_ends[line:first] + [self._end_of(first)] * new.count("\n")
            chunks += [self.text[position:start], new]
            position, line = end, first + self.text.count("\n", start, end)
        text = "".join(chunks) + self.text[position:]
        return self._replace(text=text, line_ends=line_ends + self.line_ends[line:])

    def encoded(self) -> bytes:
        lines = zip(self.text.split("\n"), [*self.line_ends, ""], strict=True)
        return self.mark + "".join(line + end for line, end in lines).encode(self.encoding, self.errors)

    def _end_of(self, line: int) -> str:
        return self.line_ends[min(line, len(self.line_ends) - 1)] if self.line_ends else "\n"


def read_saved(data: bytes) -> SavedText:
    """Decode a file as UTF-8, or as the UTF-16 that a byte-order mark announces."""
    mark = byte_order_mark(data)
    encoding = BYTE_ORDER_MARKS.get(mark, "utf-8")
    return SavedText.of(decoded(data.removeprefix(mark), encoding), encoding, mark)


def byte_order_mark(data: bytes) -> bytes:
    return next((mark for mark in BYTE_ORDER_MARKS if data.startswith(mark)), b"")


def line_number(text: str, position: int) -> int:
    return text.count("\n", 0, position) + 1
