"""HTML cut into tokens that know their places."""

import re
from collections.abc import Callable
from contextlib import suppress
from html.parser import HTMLParser
from typing import Any, NamedTuple

_VOID = re.compile("area|base|br|col|embed|frame|hr|img|input|link|meta|param|source|track|wbr")


class Token(NamedTuple):
    """A tag, a text or another unit of HTML, and where it starts."""

    kind: str  # start, empty, end, text, other or broken
    start: int
    name: str = ""


class Tokenizer(HTMLParser):
    """Hands over each token with its end, which is known once the next one starts."""

    CDATA_CONTENT_ELEMENTS = ("script", "style", "textarea", "xmp")  # type: ignore[misc]

    def __init__(self, html: str, take: Callable[[Token, int], None]) -> None:
        super().__init__()
        self._html, self._take = html, take
        self._line_starts = [0, *(found.end() for found in re.finditer("\n", html))]
        self._last: Token | None = None

    def run(self) -> int:
        """Hand over the tokens, and return where the first broken one starts, or else the end."""
        # The comment ends the last token. close() would too, but takes quadratic time over broken tags.
        with suppress(AssertionError):  # its answer to a malformed <![
            self.feed(self._html + "<!>")
        if self._position() <= len(self._html):  # it stopped early
            self._start("broken")
        return self._last.start if self._last else 0

    def _position(self) -> int:
        line, column = self.getpos()
        return self._line_starts[line - 1] + column

    def _start(self, kind: str, name: str = "") -> None:
        token = Token(kind, self._position(), name)
        if self._last and self._last.kind == kind == "text":
            return
        if self._last:
            self._take(self._last, token.start)
        self._last = token

    def handle_starttag(self, tag: str, attrs: Any) -> None:
        self._start("empty" if _VOID.fullmatch(tag) else "start", tag)

    def handle_startendtag(self, tag: str, attrs: Any) -> None:
        self._start("empty", tag)

    def handle_endtag(self, tag: str) -> None:
        self._start("end", tag)

    def handle_data(self, data: str) -> None:
        self._start("text")

    def _handle_other(self, *_: str, **__: str) -> None:
        self._start("other")

    handle_comment = handle_decl = handle_pi = unknown_decl = _handle_other
