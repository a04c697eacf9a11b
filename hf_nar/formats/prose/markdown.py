"""Markdown: CommonMark with GitHub's tables, footnotes and alerts, front matter and inline HTML."""

import re
from array import array
from collections.abc import Iterator
from itertools import accumulate
from typing import Any, NamedTuple

import pyromark

from .flow import Flow
from .front_matter import scan_front_matter
from .html import HtmlReader, write_html
from .markdown_syntax import EMPHASIS, LABELLED_LINK, OPTIONS, unescape, write_markdown, write_title
from .paragraphs import Kind, check_depth
from .splicing import EditTaker, SplicedDocument, Stretch
from .templates import TEMPLATE_TAG

# What site generators add.
_HIDDEN = (
    rf"(?m){TEMPLATE_TAG}"
    r"|\{(?:[#.][a-z]|: ?[#.a-z])[^{}\n`|]{0,200}\}"  # {#id} and {.class}
    r'|(?<!\S)(?::::|(?:!!!|\?\?\?\+?) [a-z]|=== ")[^\n`|]{0,200}+$'  # the first line of a box or a tab
    r"|\[\[[^\[\]\n`|]{1,200}\]\](?![(\[])|^\[TOC\]$"
    r"""|^import [\w{}*, ]{1,200} from ["'][^\n`|]{1,200}$"""
)
_VERBATIM = (
    r"\b(?:https?://|www\.)[^\s<]{0,2000}[\w/=]"
    r"|(?<![\w:]):[a-z][a-z0-9_+-]{1,40}:(?![\w:])"  # an emoji
    r"|(?<![^\s(])@[A-Za-z][\w/-]{0,80}"
)
_WORDS = ("Code", "InlineMath", "DisplayMath")
_TITLE = re.compile(r"""\s(?:"((?:\\.|[^"\\])*+)"|'((?:\\.|[^'\\])*+)'|\(((?:\\.|[^()\\])*+)\))\s*\)\Z""")
_LINE_PREFIX = re.compile(r"[ \t>]*")
_QUOTED_LINE = re.compile(r"\n[ \t>]+(?=[^\n])")  # inside a tag, which the marks would seem to end


class MarkdownDocument(SplicedDocument):
    def _scan(self, take: EditTaker) -> None:
        body_start = scan_front_matter(self._saved.text, self.tgt_lang, take)
        flow = Flow(self._saved.text, take, write_markdown, _HIDDEN, _VERBATIM)
        _Reader(flow, HtmlReader(flow, self.src_lang, self.tgt_lang), _events(flow.masked, body_start)).read()


class _Event(NamedTuple):
    """One event of the Markdown parser, with its place in the text."""

    name: str  # Start, End, Text, SoftBreak and so on
    element: str  # what starts or ends
    details: Any
    start: int
    end: int


_END = _Event("End", "", None, 0, 0)  # of the file


def _events(text: str, offset: int) -> Iterator[_Event]:
    body = text[offset:]
    # The parser counts the bytes of UTF-8.
    places = array("L", accumulate((byte & 0xC0 != 0x80 for byte in body.encode()), initial=offset))
    depth = 0
    for event, span in pyromark.events_with_range(body, options=OPTIONS):
        name, content = _unwrapped(event)
        element, details = _unwrapped(content) if name in ("Start", "End") else ("", None)
        # Reading an image takes more of Python's stack than reading any other element.
        depth += ((name == "Start") - (name == "End")) * (1 + (element == "Image"))
        check_depth(depth)
        yield _Event(name, element, details, places[span["start"]], places[span["end"]])


def _unwrapped(variant: Any) -> tuple[str, Any]:
    return (variant, None) if isinstance(variant, str) else next(iter(variant.items()))


def _blank(found: re.Match[str]) -> str:
    return " " * len(found[0])


class _Reader:
    """Passes the parser's events on to a flow."""

    def __init__(self, flow: Flow, html: HtmlReader, events: Iterator[_Event]) -> None:
        self._flow, self._html = flow, html
        self._events, self._next = events, next(events, _END)
        self._position = 0  # where the last part of a paragraph ended

    def read(self) -> None:
        """Read up to the end of the current element."""
        flow = self._flow
        while (event := self._advance()).name != "End":
            stretch = Stretch(event.start, event.end)
            if event.name == "Start":
                self._read_element(event)
            elif event.name == "Text":
                self._read_text(event)
            elif event.name in ("SoftBreak", "HardBreak"):
                self._read_break(event)
            elif event.name == "InlineHtml" and flow.masked[event.start + 1] not in "!?":
                self._html.read(_QUOTED_LINE.sub(_blank, flow.masked[event.start : event.end]), event.start)
            elif event.name in (*_WORDS, "FootnoteReference"):
                flow.add(Kind.WORD if event.name in _WORDS else Kind.MARK, stretch)
            else:  # a rule, a check box, or a comment, which would swallow a line if it moved to its start
                flow.end_paragraph()
            self._position = max(self._position, event.end)

    def _advance(self) -> _Event:
        event, self._next = self._next, next(self._events, _END)
        return event

    def _read_element(self, event: _Event) -> None:
        flow = self._flow
        if event.element == "HtmlBlock":
            self._read_html_block(event)
        elif event.element == "CodeBlock":
            flow.end_paragraph()
            list(self._leaves())
        elif event.element == "Link" and event.details["link_type"] in ("Autolink", "Email"):
            flow.add(Kind.WORD, Stretch(event.start, event.end))
            list(self._leaves())
        elif event.element == "Image":
            with flow.aside():
                self._read_link(event, "![")
            flow.add(Kind.MARK, Stretch(event.start, self._position))
        elif event.element == "Link":
            self._read_link(event, "[")
        elif event.element in EMPHASIS:
            is_double = event.element == "Strong" or flow.masked.startswith("~~", event.start)
            flow.add(Kind.OPEN, Stretch(event.start, event.start + 1 + is_double), event.element)
            self._read_content(event, event.start + 1 + is_double)
            flow.add(Kind.CLOSE, Stretch(event.end - 1 - is_double, event.end), event.element)
        else:
            flow.end_paragraph()
            self._read_content(event, event.start)
            flow.end_paragraph()

    def _read_content(self, event: _Event, start: int) -> None:
        self._position = start
        self._flow.enter(self._flow.scopes[-1]._replace(name=event.element))
        self.read()
        self._flow.leave([event.element])

    def _leaves(self) -> Iterator[_Event]:
        while (event := self._advance()).name != "End":
            yield event

    def _read_text(self, event: _Event) -> None:
        """Add a run of text events as one text.

        The parser cuts text at each escape, and leaves the backslash out.
        """
        start, end = event.start, event.end
        while self._next.name == "Text":
            end = self._advance().end
        start -= start > self._position and self._flow.masked[start - 1] == "\\"
        self._flow.add_text(start, self._flow.masked[start:end], unescape)
        self._position = end

    def _read_break(self, event: _Event) -> None:
        """Add a line break, with the indentation and the > marks of the next line."""
        following = self._next
        end = next(_LINE_PREFIX.finditer(self._flow.masked, event.end)).end()
        self._position = end if following.name == "End" else min(end, following.start)
        stretch = Stretch(event.start, self._position)
        self._flow.add(Kind.TEXT if event.name == "SoftBreak" else Kind.BREAK, stretch, " ")

    def _read_link(self, event: _Event, opening: str) -> None:
        flow, link_type = self._flow, event.details["link_type"]
        name = LABELLED_LINK if link_type in ("Shortcut", "Collapsed") else event.element
        flow.add(Kind.OPEN, Stretch(event.start, event.start + len(opening)), name)
        self._read_content(event, event.start + len(opening))
        closing = Stretch(self._position, event.end + len("[]") * (link_type == "Collapsed"))
        flow.add(Kind.CLOSE, closing, name)
        self._position = closing.end
        title = event.details["title"] and link_type == "Inline" and _TITLE.search(flow.masked, *closing)
        if title and not flow.scopes[-1].is_locked:
            start, end = title.span(title.lastindex or 0)
            flow.add_value(Stretch(start - 1, end + 1), Stretch(start, end), unescape, write_title)

    def _read_html_block(self, event: _Event) -> None:
        flow = self._flow
        flow.end_paragraph()
        lines, position = [], event.start
        for line in self._leaves():  # between two lines stand the marks of a quotation or a list
            lines += [" " * (line.start - position), flow.masked[line.start : line.end]]
            position = line.end
        flow.write = write_html
        self._html.read("".join(lines), event.start)
        flow.end_paragraph()
        flow.write = write_markdown
