"""What a reviewer is told about a translation. docs/flags.md describes each kind."""

from collections import Counter
from collections.abc import Iterable
from enum import StrEnum
from typing import NamedTuple


class Kind(StrEnum):
    """What a flag is about."""

    NEAR_MATCH = "near match"
    EXACT_MATCH = "exact match"
    OMISSION = "omission"
    ADDITION = "addition"
    LOOP = "loop"
    UNTRANSLATED = "untranslated"
    CUT_OFF = "cut off"
    NUMBER = "number"
    UNIT = "unit"
    MARKUP = "markup"
    CODE = "code"
    GUESSED_PLACE = "guessed place"
    REORDERED = "reordered"
    LOST_CHARACTER = "lost character"
    MISSING_TERM = "missing term"
    FORBIDDEN_TERM = "forbidden term"
    PLURAL = "plural"
    DOCUMENT = "document"
    # The rest are notes.
    DIFFERENCE_FOLLOWED = "difference followed"
    TERM_FOLLOWED = "term followed"
    RETRIED = "retried"
    COPIED_ENTRY = "copied entry"
    MENDED = "mended"
    GUESSED_CAPITAL = "guessed capital"


_NOTES = {
    Kind.DIFFERENCE_FOLLOWED,
    Kind.TERM_FOLLOWED,
    Kind.RETRIED,
    Kind.COPIED_ENTRY,
    Kind.MENDED,
    Kind.GUESSED_CAPITAL,
}


class Flag(NamedTuple):
    """A kind and a message about one translation: a warning or a note."""

    kind: Kind
    message: str

    @property
    def is_warning(self) -> bool:
        """Whether someone should look. The other flags are notes, on what is nearly always right."""
        return self.kind not in _NOTES


def summary(flags: Iterable[Flag]) -> str:
    """A count of the warnings and of the notes, by kind."""
    listed, counts = list(flags), []
    for noun, is_warning in (("warning", True), ("note", False)):
        kinds = Counter(flag.kind for flag in listed if flag.is_warning == is_warning)
        by_kind = ", ".join(f"{kind} {count}" for kind, count in kinds.most_common())
        counts.append(f"{kinds.total()} {noun}{'s' * (kinds.total() != 1)}" + f" ({by_kind})" * bool(kinds))
    return " and ".join(counts)
