"""What a reviewer is told about a translation."""

from enum import StrEnum
from typing import NamedTuple


class Kind(StrEnum):
    CUT_OFF = "cut off"
    OMISSION = "omission"
    COPIED_ENTRY = "copied entry"
    GUESSED_CAPITAL = "guessed capital"
    LOST_CHARACTER = "lost character"
    GUESSED_PLACE = "guessed place"
    REPLACED = "replaced"
    REMOVED = "removed"
    REORDERED = "reordered"
    MARKUP = "markup"
    NUMBER = "number"


class Flag(NamedTuple):
    kind: Kind
    message: str
