"""Android's string resources: strings, string arrays and plurals."""

import html
import re
from collections.abc import Iterator
from functools import partial
from typing import NamedTuple

from lxml import etree

from ...text.messages.icu import has_choice, read_pattern
from ...text.messages.patterns import Code, Element, Part, Pattern, check_nesting
from ...text.messages.plurals import CATEGORIES
from ..saved import Replacement
from ..xml import PARSER_OPTIONS, clear_errors, local_name
from .document import KeyedDocument
from .escapes import unicode_escape, with_joined_surrogates
from .trees import Form, Label, Node, Tree, Value

# Enough to find the places of things, once lxml has accepted the text.
_TOKEN = re.compile(
    r"""<!--.*?--> | <\?.*?\?> | <!\[CDATA\[(?P<cdata>.*?)\]\]>
    | <!DOCTYPE[^\[>]*+(?:\[(?:"[^"]*"|'[^']*'|<!--.*?-->|[^\]])*+\])?\s*>
    | <(?P<closes>/)?(?P<name>[^\s/>]+)(?:"[^"]*"|'[^']*'|[^>])*+>
    | &(?!(?:lt|gt|amp|quot|apos);|\#)[^;]+; | (?P<text>&[^;]+;|[^<&]+)""",
    re.VERBOSE | re.DOTALL,
)
_COMMENT = re.compile(r"[ \t]*<!--(?:(?!-->).)*-->")
_CHARACTER = re.compile(
    r'\\u(?P<code>[0-9a-fA-F]{4})|\\(?P<escaped>.)|(?P<blank>[ \t\n]+)|"|[^\\" \t\n]+', re.DOTALL
)
_LOCALE = re.compile(r"""\stools:locale\s*=\s*["']([\w-]+)""")
_NAMESPACE = re.compile(r"""\sxmlns:([\w.-]+)\s*=\s*(?:"[^"]*"|'[^']*')""")
_QUANTITY = re.compile(rf"""\squantity\s*=\s*["']({"|".join(CATEGORIES)})""")
_REFERENCE = re.compile(r"[@?][\w.:/*+]+")
_ESCAPES = {"\\": r"\\", '"': r"\"", "'": r"\'", "\n": r"\n", "\t": r"\t"}
_UNWRITABLE = re.compile(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]|[^\S \xa0\u202f]")


class _Tags(NamedTuple):
    """An element's opening and closing tags in the file's text."""

    opening: re.Match[str]
    closing: re.Match[str]  # the same, for an empty element


class AndroidDocument(KeyedDocument):
    """An Android resource file, such as strings.xml."""

    exempt_names = ("donottranslate",)

    @classmethod
    def parse(cls, text: str) -> Tree:
        options = PARSER_OPTIONS | {"resolve_entities": False, "encoding": "utf-8"}
        with clear_errors():
            resources = etree.fromstring(text.encode(), etree.XMLParser(**options))
        if resources.tag != "resources":
            raise ValueError(
                f"Its root element is <{local_name(resources)}>. Of XML files, only Android's <resources> "
                "and XLIFF (--format xliff) can be translated."
            )
        tags = dict(zip(resources.iter(etree.Element), _find_tags(text), strict=True))
        root = Node("", 0, len(text))
        root.children = [
            _node(text, tags, element, _key(element))
            for element in resources.iterchildren("string", "string-array", "plurals", "item")
            if (element.tag != "item" or element.get("type") == "string")
            and "false" not in (element.get("translatable"), resources.get("translatable"))
        ]
        opening, closing = tags[resources]
        found = _LOCALE.search(text, *opening.span())
        room = None if closing is opening else len(text[: closing.start()].rstrip())
        return Tree(root, Label(found[1], *found.span(1)) if found else None, room)

    @classmethod
    def declarations(cls, merged: str, source: str) -> list[Replacement]:
        own, theirs = (next(tag for tag in _TOKEN.finditer(text) if tag["name"]) for text in (merged, source))
        declared = {found[1] for found in _NAMESPACE.finditer(own[0])}
        needed = set(re.findall(r"[<\s]([\w.-]+):\w", merged)) - declared
        added = "".join(found[0] for found in _NAMESPACE.finditer(theirs[0]) if found[1] in needed)
        return [Replacement(own.end("name"), own.end("name"), added)]


def _find_tags(text: str) -> list[_Tags]:
    """The tags of each element, in the document's order."""
    tags: list[_Tags] = []
    open_places: list[int] = []
    for token in _TOKEN.finditer(text):
        if token["closes"]:
            place = open_places.pop()
            tags[place] = _Tags(tags[place].opening, token)
        elif token["name"]:
            if not token[0].endswith("/>"):
                open_places.append(len(tags))
                check_nesting(len(open_places))
            tags.append(_Tags(token, token))
    return tags


def _key(element: etree._Element) -> str:
    """An element's key, which includes its kind since a string and a plural may have the same name."""
    kind = "" if element.tag in ("string", "item") else element.tag
    return "/".join(filter(None, (kind, element.get("name"), element.get("product"))))


def _node(text: str, tags: dict[etree._Element, _Tags], element: etree._Element, name: str) -> Node:
    opening, closing = tags[element]
    node = Node(name, opening.start(), (_COMMENT.match(text, closing.end()) or closing).end())
    content = text[opening.end() : closing.start()]
    raw = content.strip(" \t\n")
    if element.tag in ("string", "item"):
        node.is_blank = raw in ("", '""')
        if raw and not _REFERENCE.fullmatch(raw):
            start = opening.end() + content.index(raw)
            node.value = Value(start, start + len(raw), partial(_read, raw), partial(_wrapped, raw))
        if found := _QUANTITY.search(text, *opening.span()):
            node.form = Form("", found[1], found.start(1))
    else:
        items = enumerate(element.iterchildren("item"))
        node.children = [_node(text, tags, item, item.get("quantity", str(place))) for place, item in items]
        node.is_list, node.is_blank = element.tag == "string-array", not node.children
    return node


def _read(raw: str) -> Pattern:
    parts = _Content(raw).parts()
    text = "".join(part for part in parts if isinstance(part, str))
    if _is_plain(raw):
        return read_pattern(text)
    if has_choice(text):
        raise ValueError("it mixes an ICU message with XML elements")
    return Pattern(parts, _escape_run)


def _is_plain(raw: str) -> bool:
    return all(token["text"] or token["cdata"] is not None for token in _TOKEN.finditer(raw))


class _Content:
    """Reads a string as aapt does: outside double quotes, a run of white space is one space."""

    def __init__(self, raw: str) -> None:
        self._raw, self._is_quoted = raw, False
        self._tokens: Iterator[re.Match[str]] = _TOKEN.finditer(raw)
        self._last: re.Match[str]

    def parts(self) -> list[Part]:
        """Read the parts up to the next closing tag, or the end."""
        parts: list[Part] = []
        characters = ""
        for token in self._tokens:
            self._last = token
            if token["text"] or token["cdata"] is not None:
                characters += token["cdata"] or html.unescape(token["text"] or "")
            elif token["closes"]:
                break
            else:
                parts += [self._unescaped(characters), self._markup(token)]
                characters = ""
        return [*parts, self._unescaped(characters)]

    def _markup(self, token: re.Match[str]) -> Part:
        if not token["name"] or token[0].endswith("/>"):
            return Code(token[0], token["name"] or "")
        parts = self.parts()
        if not token["name"].endswith(":g"):
            return Element(token["name"], token[0], parts, self._last[0])
        # <xliff:g> holds what must not be translated.
        name = re.search(r"""\sid\s*=\s*["']([^"']+)""", token[0])
        raw = self._raw[token.start() : self._last.end()]
        return Code(raw, name[1] if name else self._raw[token.end() : self._last.start()])

    def _unescaped(self, characters: str) -> str:
        return with_joined_surrogates(_CHARACTER.sub(self._character, characters))

    def _character(self, found: re.Match[str]) -> str:
        if found["code"]:
            return chr(int(found["code"], 16))
        if found["escaped"]:
            return {"n": "\n", "t": "\t"}.get(found["escaped"], found["escaped"])
        if found[0] == '"':
            self._is_quoted = not self._is_quoted
            return ""
        return " " if found["blank"] and not self._is_quoted else found[0]


def _wrapped(raw: str, text: str) -> str:
    """`text` as it is to be written in the place of `raw`.

    A string without elements keeps the quotes or the CDATA section round it.
    """
    if not _is_plain(raw):
        return text
    is_cdata = "<![CDATA[" in raw
    is_quoted = re.fullmatch(r'(<!\[CDATA\[)?"(?:[^"\\]|\\.)*"(\]\]>)?', raw, re.DOTALL)
    escaped = f'"{_escaped(text)}"' if is_quoted else _keeping_spaces(_escaped(text), True, True)
    if is_cdata:
        return "<![CDATA[" + escaped.replace("]]>", r"]]\u003e") + "]]>"
    return html.escape(escaped, quote=False)


def _escape_run(text: str, is_first: bool, is_last: bool) -> str:
    return html.escape(_keeping_spaces(_escaped(text), is_first, is_last), quote=False)


def _escaped(text: str) -> str:
    escaped = _UNWRITABLE.sub(unicode_escape, text.translate(str.maketrans(_ESCAPES)))
    return f"\\{escaped}" if escaped.startswith(("@", "?")) else escaped


def _keeping_spaces(text: str, is_first: bool, is_last: bool) -> str:
    return re.sub("(?<= ) " + "|^ " * is_first + "| $" * is_last, unicode_escape, text)
