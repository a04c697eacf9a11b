"""A message as text, codes and choices, whatever the syntax that it was written in."""

from collections.abc import Callable
from typing import NamedTuple

MAX_NESTING = 50
TOO_DEEP = f"It nests deeper than the limit of {MAX_NESTING}."


class Code(NamedTuple):
    """Something that is not language, such as a variable."""

    raw: str
    name: str = ""  # for its stand-in; by default, the words in `raw`
    elsewhere: str = ""  # for a plural's #, what says the same outside that plural's own branches

    def is_count_of(self, argument: str) -> bool:
        return bool(self.elsewhere) and self.name == argument


class Element(NamedTuple):
    """Text between two tags."""

    name: str
    opening: str
    parts: list["Part"]
    closing: str


class Branch(NamedTuple):
    """One of the wordings of a choice."""

    label: str
    opening: str  # with the label
    pattern: "Pattern"
    closing: str = ""


class Choice(NamedTuple):
    """Wordings of which a program picks one."""

    name: str
    opening: str
    branches: list[Branch]
    closing: str
    is_plural: bool = False
    is_ordinal: bool = False
    can_nest: bool = True  # its branches can hold whatever a message can


Part = str | Code | Element | Choice
Written = list[str | Code]  # a translation, whose text is yet to be escaped
# Writes a run of text in the message's syntax, given whether the run starts and whether it ends its pattern.
Escape = Callable[[str, bool, bool], str]


def verbatim(text: str, is_first: bool, is_last: bool) -> str:
    return text


class Pattern(NamedTuple):
    """A parsed message: its parts, and how its syntax escapes text."""

    parts: list[Part]
    escape: Escape = verbatim


def check_nesting(depth: int) -> None:
    if depth > MAX_NESTING:
        raise ValueError(TOO_DEEP)
