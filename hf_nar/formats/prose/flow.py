"""Gathering the text and inline markup of an HTML or Markdown file into paragraphs."""

import re
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from typing import NamedTuple

from .paragraphs import Kind, Paragraph, Part, check_depth
from .splicing import Edit, EditTaker, Stretch, Writer
from .templates import STATEMENT, TEMPLATE_TAG

_HIDDEN = "\U0010fffd"  # a parser takes it for a letter
_SPACES = re.compile(r"[ \t\n\f]+")

Decoder = Callable[[str], str]  # from a file's own spelling, with its escapes, to plain text


class Scope(NamedTuple):
    """An open element, and what it says about the text inside."""

    name: str
    is_locked: bool = False
    is_foreign: bool = False
    is_code: bool = False


class Flow:
    """Takes a file's markup and text in order, and passes each edit to `take`.

    A parser is to read `masked`, which hides whatever matches the pattern `hidden`. Text that matches
    `verbatim` is kept too, but is left for the parser to see.
    """

    def __init__(
        self, text: str, take: EditTaker, write: Writer, hidden: str = TEMPLATE_TAG, verbatim: str = "(?!)"
    ) -> None:
        self.original, self.take, self.write = text, take, write
        self.masked = re.sub(hidden, lambda found: _HIDDEN * len(found[0]), text)
        self.scopes = [Scope("")]
        self._kept = re.compile(f"({_HIDDEN}+|{verbatim})")
        self._parts: list[Part] = []

    def enter(self, scope: Scope) -> None:
        check_depth(len(self.scopes))
        self.scopes.append(scope)

    def leave(self, names: Collection[str], limits: Collection[str] = ()) -> None:
        """Close the innermost element of one of the `names`, unless one of the `limits` is open inside it."""
        for depth in reversed(range(1, len(self.scopes))):
            if self.scopes[depth].name in names:
                del self.scopes[depth:]
                return
            if self.scopes[depth].name in limits:
                return

    def add(self, kind: Kind, stretch: Stretch, text: str = "") -> None:
        start = self._parts[-1].origin.end if self._parts else stretch.start  # no gap is lost
        self._parts.append(Part(kind, text, Stretch(start, stretch.end)))

    def add_text(self, start: int, masked: str, decode: Decoder) -> None:
        """Add the text that stands at `start`, spelt as the parser saw it."""
        scope = self.scopes[-1]
        if scope.is_locked or scope.is_foreign or scope.is_code:
            self.add(Kind.WORD, Stretch(start, start + len(masked)))
            return
        for part in self._split(start, masked, decode):
            if part.kind is Kind.WORD and self._is_statement(part.origin):
                self.end_paragraph()
            else:
                self.add(part.kind, part.origin, part.text)

    def add_value(self, stretch: Stretch, content: Stretch, decode: Decoder, write: Writer) -> None:
        """Pass on the edit of text inside markup, such as an attribute's. `stretch` includes its quotes."""
        paragraph = Paragraph(list(self._split(content.start, self.masked[slice(*content)], decode)))
        if paragraph.sources:
            self.take(Edit(stretch, paragraph, write))

    def end_paragraph(self) -> None:
        parts, self._parts = self._parts, []
        if any(part.has_letters for part in parts):
            stretch = Stretch(parts[0].origin.start, parts[-1].origin.end)
            self.take(Edit(stretch, Paragraph(parts), self.write))

    @contextmanager
    def aside(self) -> Iterator[None]:
        """Gather a paragraph that stands in the middle of the current one."""
        parts, self._parts = self._parts, []
        yield
        self.end_paragraph()
        self._parts = parts

    def _split(self, start: int, masked: str, decode: Decoder) -> Iterator[Part]:
        for number, chunk in enumerate(self._kept.split(masked)):
            # White space at either end is a part of its own, so that indentation is copied.
            words = chunk.strip(" \t\n")
            for raw in filter(None, chunk.partition(words) if words else [chunk]):
                stretch = Stretch(start, start + len(raw))
                start = stretch.end
                if number % 2:
                    yield Part(Kind.WORD, "", stretch)
                else:
                    yield Part(Kind.TEXT, _SPACES.sub(" ", decode(raw).replace("\xad", "")), stretch)

    def _is_statement(self, stretch: Stretch) -> bool:
        """Whether a hidden stretch steers a template or has a line to itself, so that it must not move."""
        if self.masked[stretch.start] != _HIDDEN:
            return False
        before = self.original[max(0, stretch.start - 80) : stretch.start].rstrip(" \t")
        after = self.original[stretch.end : stretch.end + 80].lstrip(" \t")
        is_alone = before[-1:] in ("", "\n") and after[:1] in ("", "\n")
        return is_alone or STATEMENT.search(self.original, *stretch) is not None
