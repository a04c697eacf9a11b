"""What a glossary says about the use of a term."""

import re
from collections.abc import Iterable
from enum import IntEnum
from functools import lru_cache


class Status(IntEnum):
    """How a term may be used. Synonyms are ranked in this order."""

    PREFERRED = 0
    UNSTATED = 1
    ADMITTED = 2
    UNTRANSLATED = 3
    FORBIDDEN = 4


_WORDS = {
    Status.PREFERRED: "preferred, bevorzugt",
    Status.ADMITTED: "admitted, allowed, erlaubt, zugelassen",
    Status.UNTRANSLATED: "do not translate, dnt, untranslatable, non-translatable, read-only",
    Status.FORBIDDEN: "forbidden, deprecated, superseded, obsolete, rejected, banned, prohibited, "
    "do not use, not recommended, verboten, veraltet, abgelehnt, gesperrt, "
    "interdit, obsolète, déconseillé, prohibido, obsoleto, vietato",
}
_STATUS_FIELD = re.compile("statu[st]|usage|flags|authorization|verwendung|estado|stato", re.IGNORECASE)
_YES = ("yes", "y", "true", "x", "1", "ja", "wahr")
_NO = ("no", "n", "false", "", "-", "0", "nein", "falsch")


def _letters(text: str) -> str:
    """A status without its spelling: deprecatedTerm-admn-sts and "Deprecated term" are both deprecated."""
    return re.sub(r"[\W_]|terms?\b|admn-sts", "", text.casefold())


_STATUSES = {_letters(word): status for status, words in _WORDS.items() for word in words.split(",")}


@lru_cache(maxsize=1024)
def named_status(text: str) -> Status | None:
    return _STATUSES.get(_letters(text))


def is_yes_or_no(value: str) -> bool:
    return value.strip().casefold() in _YES + _NO


def status_of(fields: Iterable[tuple[str, str]]) -> Status:
    """The strictest status among fields and their values, such as Status: obsolete, or Forbidden: yes."""
    found = []
    for name, value in fields:
        if _STATUS_FIELD.search(name):
            found += [named_status(flag) for flag in value.split(",")]
        elif value.strip().casefold() in _YES:
            found.append(named_status(name))
    return max((status for status in found if status is not None), default=Status.UNSTATED)
