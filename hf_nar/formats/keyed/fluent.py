"""Fluent: messages, terms, their attributes and their variants."""

import re
from functools import partial

from fluent.syntax import FluentParser, ast

from ...text.messages.patterns import TOO_DEEP, Branch, Choice, Code, Part, Pattern, check_nesting
from ...text.messages.plurals import CATEGORIES
from ..saved import line_number
from .document import KeyedDocument
from .trees import Node, Tree, Value, indentation

# Shortcuts and CSS, by the conventions of Mozilla's files.
_CODE_ATTRIBUTE = re.compile(r"(?i).*accesskey|key|keycode|style")
_NOTHING = '{""}'  # keeps white space, and a sign at the start of a line, from being read as syntax
_STEP = "    "


class FluentDocument(KeyedDocument):
    @classmethod
    def parse(cls, text: str) -> Tree:
        try:
            entries = FluentParser().parse(text).body
        except RecursionError as error:
            raise ValueError(TOO_DEEP) from error
        root = Node("", 0, len(text))
        for entry in entries:
            if isinstance(entry, ast.Junk):
                fault = entry.annotations[0]
                line = line_number(text, _span(text, fault)[0])
                raise ValueError(f"It is not valid Fluent: {fault.message}, at line {line}.")
            if isinstance(entry, ast.Message | ast.Term):
                root.children.append(_entry(text, entry))
        return Tree(root, room=len(text.rstrip()))


def _span(text: str, node: ast.SyntaxNode) -> tuple[int, int]:
    """A node's start and end, without the white space round it."""
    assert node.span is not None
    raw = text[node.span.start : node.span.end]
    return node.span.end - len(raw.lstrip(" \n")), node.span.start + len(raw.rstrip(" \n"))


def _entry(text: str, entry: ast.Message | ast.Term) -> Node:
    is_term = isinstance(entry, ast.Term)
    node = Node("-" * is_term + entry.id.name, *_span(text, entry))
    if entry.value:
        node.children.append(Node("", *_span(text, entry.value), _value(text, entry.value)))
    for attribute in entry.attributes:
        # A term's attributes are grammar for selectors, such as its gender.
        is_code = is_term or _CODE_ATTRIBUTE.fullmatch(attribute.id.name)
        value = None if is_code else _value(text, attribute.value)
        node.children.append(Node(attribute.id.name, *_span(text, attribute), value))
    return node


def _value(text: str, pattern: ast.Pattern) -> Value:
    read = _pattern(text, pattern, 0)
    return Value(*_span(text, pattern), lambda: read)


def _pattern(text: str, pattern: ast.Pattern, depth: int) -> Pattern:
    check_nesting(depth)
    start, end = _span(text, pattern)
    block = indentation(text, start)  # if the pattern starts a line
    margin = block or next(iter(re.findall(r"\n( +)", text[start:end])), _STEP * (2 * depth + 2))
    return Pattern(
        [_part(text, element, depth) for element in pattern.elements], partial(_escape, margin, bool(block))
    )


def _part(text: str, element: ast.TextElement | ast.Placeable, depth: int) -> Part:
    if isinstance(element, ast.TextElement):
        return element.value
    start, end = _span(text, element)
    select = element.expression
    while isinstance(select, ast.Placeable):
        select = select.expression
    if not isinstance(select, ast.SelectExpression):
        return Code(text[start:end])
    selector_start, position = _span(text, select.selector)
    selector = text[selector_start:position]
    position = text.index("->", position) + len("->")
    opening, branches = text[start:position], []
    for variant in select.variants:
        label = variant.key.name if isinstance(variant.key, ast.Identifier) else variant.key.value
        value_start, value_end = _span(text, variant.value)
        branches.append(Branch(label, text[position:value_start], _pattern(text, variant.value, depth + 1)))
        position = value_end
    return Choice(
        selector, opening, branches, text[position:end], _is_plural(select), '"ordinal"' in selector
    )


def _is_plural(select: ast.SelectExpression) -> bool:
    """Whether a selection is by plural category. A lone *[other] may as well be a gender or a platform."""
    names = {v.key.name: v.default for v in select.variants if isinstance(v.key, ast.Identifier)}
    return len(select.variants) > 1 and names.keys() <= set(CATEGORIES) and names.get("other", False)


def _escape(margin: str, is_block: bool, text: str, is_first: bool, is_last: bool) -> str:
    text = re.sub(r"[{}]|[\x00-\x09\x0b-\x1f]", _literal, text)
    text = re.sub(r"\n(?=[ \[*.])", f"\n{_NOTHING}", text)
    if is_first and re.match(r"[ \n\[*.]" if is_block else r"[ \n]", text):
        text = _NOTHING + text
    if is_last and text.endswith((" ", "\n")):
        text += _NOTHING
    return re.sub(r"\n(?!\n)", f"\n{margin}", text)


def _literal(found: re.Match[str]) -> str:
    return f'{{"{found[0]}"}}' if found[0] in "{}" else f'{{"\\u{ord(found[0]):04X}"}}'
