"""Markdown's escapes, and writing a translated paragraph so that its text stays text."""

import html
import re
import string
from html.entities import html5

import pyromark

from .paragraphs import Kind, Part, partners
from .splicing import Copier, Stretch, escaping

OPTIONS = (
    pyromark.Options.ENABLE_TABLES
    | pyromark.Options.ENABLE_FOOTNOTES
    | pyromark.Options.ENABLE_STRIKETHROUGH
    | pyromark.Options.ENABLE_TASKLISTS
    | pyromark.Options.ENABLE_MATH
    | pyromark.Options.ENABLE_GFM
)
EMPHASIS = {"Emphasis": "em", "Strong": "strong", "Strikethrough": "del"}  # the parser's names, and HTML's
LABELLED_LINK = "LabelledLink"  # one whose text is also the label of its definition

_PUNCTUATION = f"[{re.escape(string.punctuation)}]"
_ESCAPE = re.compile(rf"\\({_PUNCTUATION})|&(#\d{{1,7}};|#[xX][0-9a-fA-F]{{1,6}};|\w{{1,32}};)")
# An underscore inside a word is plain. A # at the end would close a heading.
_SPECIAL = re.compile(r"[\\`*\[\]<~$]|(?<![^\W_])_|_(?![^\W_])|&(?=#?\w+;)|#(?=\s*$)")
_BLOCK_START = re.compile(r"\A(?:\d{1,9}(?=[.)](?:\s|$))|(?=[#>+=-]|:[:|-]|!!!))")
_LINE_START = re.compile(r"(?:\A|\n[ \t>]*)\Z")


def unescape(raw: str) -> str:
    def plain(found: re.Match[str]) -> str:
        return found[1] or (html.unescape(found[0]) if found[2][0] == "#" else html5.get(found[2], found[0]))

    return _ESCAPE.sub(plain, raw)


def _escape(text: str) -> str:
    escaped = _SPECIAL.sub(r"\\\g<0>", re.sub(r"[\r\n]+", " ", text))
    # Parsers disagree about a backslash before the bar of a table.
    return re.sub(r"\\\\\Z", "&#92;", escaped).replace("|", "&#124;").replace("\xa0", "&nbsp;")


write_title = escaping(lambda text: _escape(text).replace('"', '\\"'), '"')


def write_markdown(parts: list[Part], copy: Copier) -> str:
    """Write a paragraph on one line, apart from its forced breaks."""
    chunks: list[str] = []
    last_line = max(
        place for place, part in enumerate(parts) if part.kind is not Kind.BREAK and not part.is_space
    )
    previous = ""
    for place, part in enumerate(parts):
        chunk = copy(part.origin) if part.origin else _escape_after(previous, part.text)
        if part.kind is Kind.BREAK and "\n" in chunk and (place > last_line or _LINE_START.search(previous)):
            chunk = "<br>"  # Markdown's own break needs text on both sides
        elif previous.endswith("`") and chunk.startswith("`") and parts[place - 1].origin:
            chunk = " " + chunk
        elif previous.endswith("!") and chunk.startswith("[") and not parts[place - 1].origin:
            chunks[-1] = previous[:-1] + "\\!"
        chunks.append(chunk)
        previous = chunk or previous
    for opening, closing in partners(parts).items():
        if parts[opening].text == LABELLED_LINK:
            label = copy(Stretch(parts[opening].origin.end, parts[closing].origin.start))
            if label != "".join(chunks[opening + 1 : closing]):
                chunks[closing] = f"][{label}]"
    return "".join(_with_working_emphasis(parts, chunks))


def _escape_after(previous: str, text: str) -> str:
    escaped = _escape(text)
    if _LINE_START.search(previous):
        return _BLOCK_START.sub(r"\g<0>\\", escaped.lstrip(" \t"))
    would_extend_link = previous[-1] + escaped[:1] in ("](", "]:", "[^")
    return "\\" * would_extend_link + escaped


def _with_working_emphasis(parts: list[Part], chunks: list[str]) -> list[str]:
    """The chunks, with HTML's tags for * and _ if the new neighbours of these would make them plain text."""
    tags = {
        place: f"<{'/' * (part.kind is Kind.CLOSE)}{EMPHASIS[part.text]}>"
        for place, part in enumerate(parts)
        if part.kind in (Kind.OPEN, Kind.CLOSE) and part.text in EMPHASIS
    }
    if not tags:
        return chunks
    # Only the class of a neighbouring character counts, so all other markup is turned into full stops.
    outline = [re.sub(_PUNCTUATION, ".", re.sub(r"\n[ \t>]*", " ", chunk)) for chunk in chunks]
    written = "".join(chunks[place] if place in tags else chunk for place, chunk in enumerate(outline))
    meant = "".join(tags.get(place, chunk) for place, chunk in enumerate(outline))
    if pyromark.html(f"x {written} x", options=OPTIONS) == f"<p>x {meant} x</p>\n":
        return chunks
    return [tags.get(place, chunk) for place, chunk in enumerate(chunks)]
