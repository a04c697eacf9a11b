"""Inline elements as numbered tags in plain text."""

import re
from collections import Counter
from collections.abc import Collection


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
