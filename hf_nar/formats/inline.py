"""Inline elements as numbered tags in plain text, and XLIFF's as such text and back."""

import copy
import re
from collections import Counter
from collections.abc import Collection

from lxml import etree

from .xml import NATIVE_CODE, local_name

_STARTS = ("bpt", "bx", "sc")
_ENDS = ("ept", "ex", "ec")


def free_tag_name(literal: str) -> str:
    """A name for numbered tags that the text `literal` cannot be taken for."""
    name = "g"
    while re.search(rf"</?{name}\d", literal):
        name += "g"
    return name


def split_at_tags(text: str, name: str, tags: Collection[str], containers: Collection[str]) -> list[str]:
    """Split `text` into texts and tags in turn.

    Each of `tags` must be there once, and the `containers` must nest.
    """
    chunks = re.split(rf"(</?{name}\d+/?>)", text)
    if Counter(chunks[1::2]) != Counter(list(tags)):
        raise ValueError("its inline tags differ from the source's")
    opened = []
    for tag in chunks[1::2]:
        if tag in containers:
            opened.append(tag)
        elif _closes(tag, containers) and (not opened or opened.pop() != tag.replace("/", "")):
            raise ValueError("its inline tags do not nest")
    return chunks


def _closes(tag: str, containers: Collection[str]) -> bool:
    return tag.startswith("</") and tag.replace("/", "") in containers


class TaggedText:
    """The content of `source`, with <g1>, </g1> and <g2/> for its inline elements."""

    def __init__(self, source: etree._Element) -> None:
        self._name = free_tag_name("".join(source.itertext()))
        self._elements: dict[str, etree._Element] = {}
        self._containers: set[str] = set()
        self._started: dict[str | None, str] = {}
        self.text = self._flatten(source)

    def write(self, translation: str, target: etree._Element) -> None:
        """Replace the content of `target`. If the tags do not allow it, raise and leave it as it was."""
        chunks = split_at_tags(translation, self._name, self._elements, self._containers)
        draft = etree.Element(target.tag)
        draft.text = chunks[0]
        open_elements = [draft]
        for tag, text in zip(chunks[1::2], chunks[2::2], strict=True):
            if _closes(tag, self._containers):
                open_elements.pop().tail = text
                continue
            element = copy.deepcopy(self._elements[tag])
            open_elements[-1].append(element)
            element.tail = text
            if tag in self._containers:
                element.text, element[:] = text, []
                open_elements.append(element)
        target.text, target[:] = draft.text, list(draft)

    def _flatten(self, element: etree._Element) -> str:
        chunks = [element.text or ""]
        for child in element:
            if local_name(child):
                chunks.append(self._stand_in(child))
            chunks.append(child.tail or "")
        return "".join(chunks)

    def _stand_in(self, element: etree._Element) -> str:
        kind, name = local_name(element), f"{self._name}{len(self._elements) + 1}"
        link = element.get("rid") or element.get("startRef") or element.get("id")
        is_protected = element.get("translate") == "no" or element.get("mtype") == "protected"
        if kind in _STARTS:
            tag = f"<{name}>"
            self._started[link] = f"</{name}>"
        elif kind in _ENDS and link in self._started:
            tag = self._started.pop(link)
        elif kind in NATIVE_CODE or is_protected or not (element.text or len(element)):
            tag = f"<{name}/>"
        else:
            self._containers.add(f"<{name}>")
            self._elements |= {f"<{name}>": element, f"</{name}>": element}
            return f"<{name}>{self._flatten(element)}</{name}>"
        self._elements[tag] = element
        return tag
