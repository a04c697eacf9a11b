"""Apple's .strings files."""

import re
from functools import partial

from ...text.messages.icu import read_pattern
from ..saved import line_number
from .document import KeyedDocument
from .escapes import unicode_escape, with_joined_surrogates
from .trees import Node, Tree, Value

_COMMENT = r"(?>/\*(?s:.*?)\*/|//.*)"
_GAP = rf"(?:\s|{_COMMENT})*+"
_STRING = r'"(?:[^"\\]|\\(?s:.))*+"|[\w$/:.-]++'
# An entry includes the comment just above it, and the one after it on its line.
_ENTRY = re.compile(
    rf"""(?:\s|{_COMMENT}(?=\s*/[*/]|[ \t]*\n\s*\n))*+
    (?P<entry>{_GAP}(?P<key>{_STRING}){_GAP}(?:={_GAP}(?P<value>{_STRING}){_GAP})?;(?:[ \t]*{_COMMENT})?)""",
    re.VERBOSE,
)
_ESCAPE = re.compile(r"\\(?:[Uu]([0-9a-fA-F]{1,4})|([0-7]{1,3})|(.))", re.DOTALL)
_CONTROLS = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v"}
_ESCAPES = str.maketrans({"\\": r"\\", '"': r"\"", "\n": r"\n", "\r": r"\r", "\t": r"\t"})


class StringsDocument(KeyedDocument):
    """An Apple .strings file."""

    @classmethod
    def parse(cls, text: str) -> Tree:
        root, position = Node("", 0, len(text)), 0
        while found := _ENTRY.match(text, position):
            root.children.append(_node(found))
            position = found.end()
        rest = re.sub(f"^{_GAP}", "", text[position:])
        if rest:
            line = line_number(text, len(text) - len(rest))
            raise ValueError(f'Line {line} is not a comment or an entry of the form "key" = "value";')
        return Tree(root, room=len(text.rstrip()))


def _node(found: re.Match[str]) -> Node:
    node = Node(_unquoted(found["key"]), *found.span("entry"), is_blank=found["value"] == '""')
    if found["value"]:
        node.value = Value(*found.span("value"), partial(read_pattern, _unquoted(found["value"])), _quoted)
    else:  # the key is its own value
        end = found.end("key")
        node.value = Value(end, end, partial(read_pattern, node.name), lambda text: f" = {_quoted(text)}")
    return node


def _unquoted(string: str) -> str:
    return with_joined_surrogates(_ESCAPE.sub(_unescaped, string.removeprefix('"').removesuffix('"')))


def _unescaped(found: re.Match[str]) -> str:
    hexadecimal, octal, letter = found.groups()
    if letter:
        return _CONTROLS.get(letter, letter)
    return chr(int(hexadecimal, 16) if hexadecimal else int(octal, 8))


def _quoted(text: str) -> str:
    escaped = re.sub(r"[\x00-\x1f]", partial(unicode_escape, letter="U"), text.translate(_ESCAPES))
    return f'"{escaped}"'
