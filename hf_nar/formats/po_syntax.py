"""The text of a PO file as entries that know their places in it, by gettext's own rules."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from .saved import line_number

# A backslash joins the next line to its own anywhere, also in a comment.
_TOKEN = re.compile(
    r"""(?:\s|\\\r?\n)*+
    (?: (?P<obsolete>\#~(?!\|))
      | (?P<comment>\#(?:[^\\\n]++|\\\r?\n|\\)*+)
      | (?P<keyword>msgctxt|msgid_plural|msgid|msgstr|domain)\b(?:\s*+\[\s*+(?P<form>\d{1,3})\s*+\])?
      | (?P<string>"(?:[^"\\\n]++|\\\r\n|\\.)*+")
      | (?P<other>.|\Z))""",
    re.VERBOSE | re.DOTALL | re.ASCII,
)
# Escapes by number are bytes, of which a character may need several.
_ESCAPE = re.compile(r"(?P<bytes>(?:\\[0-7]{1,3}|\\x[0-9a-fA-F]+)++)|\\(?P<sign>\r\n|.)", re.DOTALL)
_SIGNS = dict(zip('ntbrfva\\"', '\n\t\b\r\f\v\a\\"', strict=True))
_ESCAPES = {chr(code): f"\\{code:03o}" for code in range(32)} | {c: f"\\{sign}" for sign, c in _SIGNS.items()}
_MAY_FOLLOW = {
    "": ("msgctxt", "msgid", "domain"),
    "msgctxt": ("msgid",),
    "msgid": ("msgid_plural", "msgstr"),
    "msgid_plural": ("msgstr[0]",),
}


class Field(NamedTuple):
    """A keyword with its strings, from `start` to `end` of the file."""

    keyword: str
    text: str
    start: int
    end: int


class PoEntry(NamedTuple):
    """A message of a catalog. One from a compiled catalog has no places."""

    context: str | None
    msgid: str
    msgid_plural: str | None
    targets: list[Field]
    is_fuzzy: bool = False
    is_obsolete: bool = False
    comments_start: int = 0
    start: int = 0  # of its first keyword

    @property
    def is_header(self) -> bool:
        return not self.msgid and self.context is None and not self.is_obsolete


def parse_entries(text: str, encoding: str) -> list[PoEntry]:
    entries = []
    fields: list[Field] = []
    comments: list[re.Match[str]] = []
    for item in _items(text, encoding):
        keyword = item.keyword if isinstance(item, Field) else ""
        last = fields[-1].keyword if fields else ""
        if last == "domain" or (last.startswith("msgstr") and not keyword.startswith("msgstr")):
            if last != "domain":
                entries.append(_entry(text, fields, comments))
            fields, comments, last = [], [], ""
        if not isinstance(item, Field) and not fields:
            comments.append(item)
            continue
        next_form = f"msgstr[{int(last[7:-1]) + 1}]" if last.endswith("]") else "msgid"
        expected = _MAY_FOLLOW.get(last, (next_form,))
        if not isinstance(item, Field) or keyword not in expected:
            place = item.start if isinstance(item, Field) else fields[-1].end
            raise _invalid(text, place, f"{' or '.join(expected[:2])} is missing")
        fields.append(item)
    return entries


def quoted(text: str) -> str:
    return '"' + "".join(_ESCAPES.get(character, character) for character in text) + '"'


def flags_of(comment: str) -> list[str]:
    return re.findall(r"[^,\s]+", comment.strip()[2:]) if comment.lstrip().startswith("#,") else []


def _items(text: str, encoding: str) -> Iterator[Field | re.Match[str]]:
    """The file's fields and comments, and last the match of its end."""
    opened: re.Match[str] | None = None
    strings: list[str] = []
    end = 0
    for token in _TOKEN.finditer(text):
        if token["obsolete"]:
            continue
        if token["string"] and opened:
            strings.append(_unescaped(token, encoding))
            end = token.end()
            continue
        if found := token["other"] or token["string"]:
            cause = "a string is not closed" if found == '"' else "a keyword or a comment is missing"
            raise _invalid(text, token.end() - 1, cause)
        if opened:
            if not strings:
                raise _invalid(text, opened.end(), f"{opened['keyword']} has no string")
            keyword = opened["keyword"] + (f"[{int(opened['form'])}]" if opened["form"] else "")
            yield Field(keyword, "".join(strings), opened.start("keyword"), end)
        opened, strings = token if token["keyword"] else None, []
        if not opened:
            yield token


def _entry(text: str, fields: list[Field], comments: list[re.Match[str]]) -> PoEntry:
    keys = {field.keyword: field.text for field in fields}
    start = fields[0].start
    return PoEntry(
        keys.get("msgctxt"),
        keys["msgid"],
        keys.get("msgid_plural"),
        [field for field in fields if field.keyword.startswith("msgstr")],
        any("fuzzy" in flags_of(comment["comment"]) for comment in comments),
        text[max(start - 20, 0) : start].rstrip(" \t").endswith("#~"),
        _own_comments_start(comments, start),
        start,
    )


def _own_comments_start(comments: list[re.Match[str]], start: int) -> int:
    """Where an entry's block of comments starts. Those above an empty line are its own only with flags."""
    first = start
    for comment in comments:
        if first == start or comment[0].partition("#")[0].count("\n") > 1:
            first = comment.start("comment")
        if flags_of(comment["comment"]):
            return first
    return start if comments and comments[-1].string.count("\n", comments[-1].end(), start) > 1 else first


def _unescaped(token: re.Match[str], encoding: str) -> str:
    def character(found: re.Match[str]) -> str:
        if found["bytes"]:
            codes = (int(c[1:][-2:], 16) if c[0] == "x" else int(c, 8) for c in found[0].split("\\")[1:])
            try:
                return bytes(code % 256 for code in codes).decode(encoding)
            except UnicodeDecodeError:
                raise _invalid(token.string, token.end(), f"{found[0]:.40} is not {encoding}") from None
        if found["sign"] not in _SIGNS and not found["sign"].endswith("\n"):
            raise _invalid(token.string, token.end(), f"{found[0]} is no escape")
        return _SIGNS.get(found["sign"], "")

    string = token["string"][1:-1]
    return _ESCAPE.sub(character, string).partition("\0")[0] if "\\" in string else string


def _invalid(text: str, position: int, cause: str) -> ValueError:
    return ValueError(f"It is not a valid gettext catalog: {cause}, at line {line_number(text, position)}.")
