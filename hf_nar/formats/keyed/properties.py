"""Java's .properties files."""

import re
from functools import partial
from pathlib import Path

import javaproperties

from ...text.messages.icu import Apostrophes, read_pattern
from ...text.messages.patterns import Pattern
from ..saved import SavedText
from .document import KeyedDocument
from .escapes import unicode_escape
from .trees import Node, Tree, Value

_BLANK = r"(?:[ \t\f]|\\\n)*+"
_KEY = re.compile(rf"[ \t\f]*(?:\\\n[ \t\f]*|\\.|[^ \t\f=:\\])*+{_BLANK}[=:]?{_BLANK}")
_ESCAPES = str.maketrans({"\\": r"\\", "\n": r"\n", "\r": r"\r", "\t": r"\t", "\f": r"\f"})


class PropertiesDocument(KeyedDocument):
    """A Java .properties file."""

    @classmethod
    def read(cls, path: Path) -> SavedText:
        """Read the file as Java does: in UTF-8 if it is valid as such, and else in ISO-8859-1."""
        try:
            return super().read(path)
        except ValueError:
            if b"\0" in (data := path.read_bytes()):
                raise
            return SavedText.of(data.decode("latin-1"), "latin-1")._replace(errors="javapropertiesreplace")

    @classmethod
    def parse(cls, text: str) -> Tree:
        root, position = Node("", 0, len(text)), 0
        # Escapes are read right by every version of Java, so only a file that does without them gets none.
        quote = partial(_escaped, is_ascii=text.isascii())
        for line in javaproperties.parse(text):
            start, position = position, position + len(line.source)
            if isinstance(line, javaproperties.KeyValue):
                raw = line.source.removesuffix("\n")
                node = Node(line.key, start, start + len(raw), is_blank=not line.value)
                value_start = node.end - len(_KEY.sub("", raw, count=1))
                node.value = Value(value_start, node.end, partial(_read, line.value), quote)
                root.children.append(node)
        return Tree(root, room=len(text.rstrip()))


def _read(text: str) -> Pattern:
    """Parse a property's value.

    Numbered arguments mean MessageFormat, whose apostrophes are doubled unless the source's are not.
    """
    if not re.search(r"\{\d+[,}]", text):
        return read_pattern(text)
    has_lone_apostrophe = "'" in text and "''" not in text
    return read_pattern(text, Apostrophes.AMBIGUOUS if has_lone_apostrophe else Apostrophes.ALL)


def _escaped(text: str, is_ascii: bool) -> str:
    unwritable = r"[^ -~]" if is_ascii else r"[\x00-\x1f\x7f-\x9f]"
    escaped = re.sub(unwritable, unicode_escape, text.translate(_ESCAPES))
    return f"\\{escaped}" if escaped.startswith((" ", "=", ":")) else escaped
