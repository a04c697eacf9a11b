"""A keyed file as a tree of entries that know their places in its text."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

from ...text.messages.patterns import Pattern

_MAX_INDENTATION = 500  # keeps the search for a line's start short in a file of one line

Key = tuple[str, ...]


class Value(NamedTuple):
    """The text of an entry, from `start` to `end` of its file."""

    start: int
    end: int
    read: Callable[[], Pattern]
    quote: Callable[[str], str] = str  # from the message's syntax to the file's


class Form(NamedTuple):
    """What makes an entry one form of a plural."""

    group: str  # the same for the siblings that are its other forms
    category: str
    start: int  # of the category's name in the file
    is_ordinal: bool = False


@dataclass(slots=True)
class Node:
    """An entry, from its key at `start` to the `end` of its value or its children."""

    name: str
    start: int
    end: int
    value: Value | None = None
    children: list["Node"] = field(default_factory=list)
    separator: str = ""  # between its children, besides white space
    is_list: bool = False  # its children have places, not keys
    is_blank: bool = False  # it is there, but waits for a translation
    form: Form | None = None

    def walk(self, key: Key = ()) -> Iterator[tuple[Key, "Node"]]:
        """Every entry below this one, with its key."""
        for child in self.children:
            yield (*key, child.name), child
            yield from child.walk((*key, child.name))


class Label(NamedTuple):
    """Where a file names its language."""

    language: str
    start: int
    end: int
    quote: Callable[[str], str] = str


class Tree(NamedTuple):
    """The entries of a keyed file, and where it names its language."""

    root: Node
    label: Label | None = None
    room: int | None = None  # where lines of entries can go while it has none


def indentation(text: str, position: int) -> str | None:
    """The blank that reaches from the start of a line to `position`, or None if other things stand there."""
    before = text[max(position - _MAX_INDENTATION, 0) : position].rpartition("\n")[2]
    return None if before.strip(" \t-") else before.replace("-", " ")  # a dash starts an item in YAML


def joint(text: str, parent: Node, child: Node, usual_indentation: str = "") -> str:
    """What goes between `child` and a new sibling."""
    blank = indentation(text, child.start)
    if blank is None and parent.separator:
        return f"{parent.separator} "
    return f"{parent.separator}\n{usual_indentation if blank is None else blank}"
