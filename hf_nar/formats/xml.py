"""What the formats that are XML share."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from lxml import etree

MAX_DEPTH = 256
# libxml2's own limits, as long as huge_tree is off, by what its errors say.
_LIMITS = {
    "Excessive depth": f"Its elements nest deeper than the limit of {MAX_DEPTH}.",
    "amplification|entity reference loop": "Its entities expand past the limit of 5 times its size.",
    "Name too long": "It has a name longer than the limit of 50,000 bytes.",
    "too long|too big|huge|Buffer size limit": "It has a text longer than the limit of 10,000,000 bytes.",
}
NOT_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")
# Entities that the document defines itself are expanded. No file or URL that it names is ever opened.
PARSER_OPTIONS: dict[str, Any] = {"resolve_entities": "internal", "no_network": True, "load_dtd": False}
SPACE = "{http://www.w3.org/XML/1998/namespace}space"
# These hold the original document's markup, not text.
NATIVE_CODE = ("bpt", "ept", "ph", "it", "ut")


def local_name(element: etree._Element) -> str:
    """An element's name without its namespace. It is empty for a comment or a processing instruction."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""


def inherited(element: etree._Element, attribute: str) -> str | None:
    """An attribute of the element, or else of the nearest one round it."""
    return next(filter(None, (one.get(attribute) for one in (element, *element.iterancestors()))), None)


def plain_text(element: etree._Element | None) -> str:
    if element is None:
        return ""
    chunks = [element.text or ""]
    for child in element:
        if local_name(child) not in ("", *NATIVE_CODE):
            chunks.append(plain_text(child))
        if _is_line_break(child) and chunks[-1][-1:].strip() and (child.tail or "")[:1].strip():
            chunks.append(" ")
        chunks.append(child.tail or "")
    return "".join(chunks)


def new_child(parent: etree._Element, name: str) -> etree._Element:
    """An element in the namespace of `parent`, which is yet to be given its place."""
    return parent.makeelement(parent.tag.removesuffix(local_name(parent)) + name)


def indentation(element: etree._Element) -> str:
    previous = element.getprevious()
    return (element.getparent().text if previous is None else previous.tail) or ""


def add_after(element: etree._Element, name: str) -> etree._Element:
    """A new next sibling, indented like `element`."""
    added = new_child(element.getparent(), name)
    element.addnext(added)
    element.tail, added.tail = indentation(element), element.tail or added.tail
    return added


def append(parent: etree._Element, element: etree._Element) -> None:
    """Add a last child, indented like the one before it."""
    if (last := next(reversed(parent), None)) is not None:
        last.tail, element.tail = indentation(last), last.tail
    parent.append(element)


def remove(element: etree._Element) -> None:
    """Take an element out, with the indentation before it."""
    parent, previous = element.getparent(), element.getprevious()
    if previous is None:
        parent.text = element.tail
    else:
        previous.tail = element.tail
    parent.remove(element)


def _is_line_break(element: etree._Element) -> bool:
    is_marked = (element.get("type") or element.get("ctype")) == "lb" if local_name(element) else False
    return is_marked or (
        local_name(element) in NATIVE_CODE and (element.text or "").lower().startswith("<br")
    )


@contextmanager
def clear_errors() -> Iterator[None]:
    try:
        yield
    except etree.XMLSyntaxError as error:
        for cause, message in _LIMITS.items():
            if re.search(cause, error.msg):
                raise ValueError(message) from error
        raise ValueError(f"It is not well-formed XML: {error.msg}.") from error
