"""JSON messages, with the conventions of i18next and of browser extensions, and Flutter's ARB."""

import json
import re
from collections.abc import Iterator
from functools import partial

from ...text.messages.icu import Apostrophes, has_choice, read_pattern
from ...text.messages.patterns import TOO_DEEP, check_nesting
from .document import KeyedDocument
from .forms import mark_forms
from .trees import Label, Node, Tree, Value

_TOKEN = re.compile(r'"(?:[^"\\]|\\.)*+"|[{}\[\]]|[^\s,:{}\[\]"]+')
# Where every entry is an object with one of these, its other fields are notes for the translator.
_MESSAGE_FIELDS = ("message", "defaultMessage")
_METADATA = ("$schema", "@metadata")


class JsonDocument(KeyedDocument):
    keeps_zero = True

    @classmethod
    def parse(cls, text: str) -> Tree:
        root = _Reader(text, Apostrophes.AMBIGUOUS if has_choice(text) else None).root()
        root.children = [child for child in root.children if child.name not in _METADATA]
        messages = [
            [field for field in entry.children if field.name in _MESSAGE_FIELDS and field.value]
            for entry in root.children
        ]
        is_described = any(field.name in ("description", "placeholders") for _, field in root.walk())
        if all(messages) and is_described:
            for entry, fields in zip(root.children, messages, strict=True):
                entry.children = fields
        return Tree(root)


class ArbDocument(KeyedDocument):
    """A Flutter .arb file."""

    @classmethod
    def parse(cls, text: str) -> Tree:
        # Flutter quotes with apostrophes only if a project's settings say so, which shows in its messages.
        root = _Reader(
            text, Apostrophes.ALL if re.search(r"\w''\w|'[{}]'", text) else Apostrophes.NONE
        ).root()
        entries, root.children, label = root.children, [], None
        for previous, entry in zip([None, *entries], entries, strict=False):
            if not entry.name.startswith("@"):
                entry.form = None
                root.children.append(entry)
            elif entry.name == "@@locale" and entry.value:
                start, end = entry.value.start + 1, entry.value.end - 1
                label = Label(text[start:end], start, end, lambda language: language.replace("-", "_"))
            elif previous and entry.name == f"@{previous.name}":
                previous.end = entry.end
        return Tree(root, label)


class _Reader:
    """Finds the places of the values, once the json module has accepted the text."""

    def __init__(self, text: str, apostrophes: Apostrophes | None) -> None:
        try:
            json.loads(text)
        except json.JSONDecodeError as error:
            hint = " JSON has no comments and no trailing commas." * text.startswith(tuple("/#}]"), error.pos)
            raise ValueError(f"It is not valid JSON: {error.msg}, at line {error.lineno}.{hint}") from error
        except RecursionError as error:
            raise ValueError(TOO_DEEP) from error
        self._text, self._apostrophes = text, apostrophes
        self._tokens: Iterator[re.Match[str]] = _TOKEN.finditer(text)
        self._quote = partial(json.dumps, ensure_ascii=text.isascii() and "\\u" in text)

    def root(self) -> Node:
        return self._node("", 0, next(self._tokens), 0)

    def _node(self, name: str, start: int, token: re.Match[str], depth: int) -> Node:
        node = Node(name, start, token.end(), is_blank=token[0] in ('""', "null"))
        if token[0].startswith('"'):
            node.value = Value(
                *token.span(), partial(read_pattern, json.loads(token[0]), self._apostrophes), self._quote
            )
        elif token[0] in "{[":
            check_nesting(depth + 1)
            node.separator, node.is_list = ",", token[0] == "["
            while (token := next(self._tokens))[0] not in "}]":
                key, first = (
                    (str(len(node.children)), token)
                    if node.is_list
                    else (json.loads(token[0]), next(self._tokens))
                )
                node.children.append(self._node(key, token.start(), first, depth + 1))
            node.end, node.is_blank = token.end(), not node.children
            mark_forms(self._text, node)
        return node
