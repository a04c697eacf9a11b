"""YAML messages, with the conventions of Rails. Aliases stay aliases and are never expanded."""

import json
import re
from collections.abc import Iterator
from functools import partial
from typing import Any

import yaml

from ...text.languages import is_language
from ...text.messages.icu import Apostrophes, has_choice, read_pattern
from ...text.messages.patterns import TOO_DEEP, check_nesting
from .document import KeyedDocument
from .forms import mark_forms
from .trees import Label, Node, Tree, Value

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_RESOLVER = yaml.resolver.Resolver()
_STRING_TAG = "tag:yaml.org,2002:str"
_PROPERTIES = re.compile(r"(?:[&!]\S*\s+|#.*\n\s*)*")  # an anchor or a tag before a scalar
_COMMENT = re.compile(r"(?:[ \t]+#.*)?")
_LANGUAGE = re.compile(r"[a-z]{2}(?:[-_][A-Za-z0-9]{2,4}){0,2}|fil|ast|ckb|kab|yue")
_ESCAPED_ONLY = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufeff\ufffe\uffff]")
_NOT_PLAIN = re.compile(r"""^[-?:,\[\]{}#&*!|>'"%@`\s]|[:\s]$|:\s|\s#|[\t\n]""")
# Ruby's symbols, and what YAML 1.1 or 1.2 reads as no string although PyYAML does.
_OTHER_TYPES = re.compile(r":\w+|[yYnN]|[-+.\d][-+.,\d_eEo]*")
_BUTTONS = (
    "Yes",
    "No",
    "On",
    "Off",
)  # booleans to YAML 1.1, but text to the author of a file of messages


class YamlDocument(KeyedDocument):
    keeps_zero = True

    @classmethod
    def parse(cls, text: str) -> Tree:
        try:
            root = _Reader(text).root()
        except yaml.MarkedYAMLError as error:
            if "nesting depth" in str(error.problem):  # libyaml's own limit, met as it looks ahead
                raise ValueError(TOO_DEEP) from error
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            raise ValueError(f"It is not valid YAML: {error.problem}, at line {line}.") from error
        except yaml.YAMLError as error:
            raise ValueError(f"It is not valid YAML: {str(error).splitlines()[0]}.") from error
        only = root.children[0] if len(root.children) == 1 else None
        if only is None or only.value or not (_LANGUAGE.fullmatch(only.name) and is_language(only.name)):
            return Tree(root)
        style = text[only.start] if text[only.start] in "'\"" else ""
        end = only.start + len(only.name) + 2 * len(style)
        label = Label(only.name, only.start, end, partial(_flow_scalar, style, False))
        return Tree(only, label, len(text.rstrip()) if re.match(r":\s*(#|$)", text[end:]) else None)


class _Reader:
    """Builds the tree from the parser's events, which know their places."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._events: Iterator[Any] = yaml.parse(text, _LOADER)
        self._apostrophes = Apostrophes.AMBIGUOUS if has_choice(text) else None
        self._anchors: set[str] = set()

    def root(self) -> Node:
        roots = [
            self._node("", None, next(self._events), 0, False)
            for event in self._events
            if isinstance(event, yaml.DocumentStartEvent)
        ]
        if len(roots) > 1:
            raise ValueError("It holds several YAML documents. Give each a file of its own.")
        return roots[0] if roots else Node("", 0, 0)

    def _node(
        self, name: str, key_start: int | None, event: yaml.NodeEvent, depth: int, in_flow: bool
    ) -> Node:
        start, end = _span(event)
        node = Node(name, start if key_start is None else key_start, end)
        if isinstance(event, yaml.AliasEvent) and event.anchor not in self._anchors:
            raise ValueError(f"The alias *{event.anchor} has no anchor before it.")
        self._anchors.add(event.anchor or "")
        if isinstance(event, yaml.CollectionStartEvent):
            self._read_children(node, event, depth + 1)
        elif isinstance(event, yaml.ScalarEvent):
            self._read_scalar(node, event, in_flow)
        if not in_flow:
            node.end = _end_of(_COMMENT, self._text, node.end)
        return node

    def _read_children(self, node: Node, opening: yaml.CollectionStartEvent, depth: int) -> None:
        check_nesting(depth)
        in_flow, node.is_list = bool(opening.flow_style), isinstance(opening, yaml.SequenceStartEvent)
        while not isinstance(event := next(self._events), yaml.CollectionEndEvent):
            if node.is_list:
                child = self._node(str(len(node.children)), None, event, depth, in_flow)
            else:
                key = self._node("", None, event, depth, True)
                child = self._node(getattr(event, "value", ""), key.start, next(self._events), depth, in_flow)
            node.children.append(child)
        node.end = _span(event)[1] if in_flow else node.children[-1].end
        node.separator, node.is_blank = "," * in_flow, not node.children
        mark_forms(self._text, node)

    def _read_scalar(self, node: Node, event: yaml.ScalarEvent, in_flow: bool) -> None:
        start, end = _span(event)
        node.is_blank = not event.value or (not event.style and event.value in ("~", "null"))
        is_untagged_text = event.style or event.value in _BUTTONS or _reads_as_text(event.value)
        is_text = event.tag in ("!", _STRING_TAG) if event.tag else is_untagged_text
        if not is_text or not event.value.strip():
            node.end = start + len(self._text[start:end].rstrip())
            return
        start = _end_of(_PROPERTIES, self._text, start)
        text, quote = event.value, partial(_flow_scalar, event.style or "", in_flow)
        if event.style in ("|", ">"):
            last_word = start + len(self._text[start:end].rstrip(" \n"))
            raw = self._text[start:last_word] + self._text[last_word:end].partition("\n")[0]
            text = text.rstrip("\n")
            node.end, quote = start + len(raw), partial(_block_scalar, raw, event.value)
        node.value = Value(start, node.end, partial(read_pattern, text, self._apostrophes), quote)


def _span(event: yaml.Event) -> tuple[int, int]:
    assert event.start_mark is not None
    assert event.end_mark is not None
    return event.start_mark.index, event.end_mark.index


def _end_of(optional: re.Pattern[str], text: str, position: int) -> int:
    found = optional.match(text, position)
    return found.end() if found else position


def _reads_as_text(plain: str) -> bool:
    tag = _RESOLVER.resolve(yaml.ScalarNode, plain, (True, False))
    return tag == _STRING_TAG and not _OTHER_TYPES.fullmatch(plain)


def _flow_scalar(style: str, in_flow: bool, text: str) -> str:
    """`text` as a scalar in its source's style, or else in double quotes, which can hold anything."""
    if not _ESCAPED_ONLY.search(text):
        if style == "'" and "\n" not in text:
            return "'" + text.replace("'", "''") + "'"
        ends_flow = in_flow and re.search(r"[,\[\]{}:?]", text)
        if not (style or ends_flow or _NOT_PLAIN.search(text)) and _reads_as_text(text):
            return text
    return _ESCAPED_ONLY.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(text, ensure_ascii=False))


def _block_scalar(raw: str, value: str, text: str) -> str:
    """`text` in the place of the block `raw`, whose `value` also has the line breaks that follow it."""
    header, _, body = raw.partition("\n")
    if _ESCAPED_ONLY.search(text) or text[0].isspace() or text[-1].isspace():
        ending = value[len(value.rstrip("\n")) :]
        return _flow_scalar('"', False, text + ending) + header.lstrip("|>+-123456789")
    margin = " " * (_first_indentation(body) - _first_indentation(value))
    if re.search(r"\n[ \t]", text):  # folding treats such lines differently
        header = f"|{header[1:]}"
    elif header.startswith(">"):
        text = re.sub(r"\n+", r"\g<0>\n", text)
    return "\n".join([header, *(margin + line if line else "" for line in text.split("\n"))])


def _first_indentation(text: str) -> int:
    line = next(line for line in text.split("\n") if line.strip())
    return len(line) - len(line.lstrip(" "))
