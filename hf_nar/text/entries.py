"""The entries of a translation memory."""

import unicodedata
from collections.abc import Iterable, Sequence
from itertools import count
from typing import NamedTuple


class Entry(NamedTuple):
    """A source and its target in a memory, with an id."""

    id: str
    source: str
    target: str
    context: str = ""  # a msgctxt, or a resource's key
    plural: str = ""  # which plural form the target is
    date: str = ""  # ISO 8601


def canonical(text: str) -> str:
    """The form of a source in which it is compared. Sources that are equal in it are the same segment."""
    return unicodedata.normalize("NFC", text.strip()).replace("\u00a0", " ").replace("\u202f", " ")


def best_entry(entries: Sequence[Entry], context: str, plural: str) -> Entry | None:
    """Which of some entries for one source, oldest first, fits best: by plural form, context, and then age.

    An entry with no form or context fits better than one with another. A key, which is the entry's id too,
    sets no meaning apart as a msgctxt does: it suits any context, and a newer plain entry overrules it.
    """
    rivals: dict[tuple[str, str], Entry] = {}
    for entry in reversed(entries):
        if not (entry.context == entry.id and not entry.plural and ("", "") in rivals):
            rivals.setdefault((entry.context, entry.plural), entry)

    def fit(entry: Entry) -> tuple[bool, ...]:
        is_for_context, is_general = entry.context == context != "", entry.context in ("", entry.id)
        return entry.plural == plural, not entry.plural, is_for_context, is_general

    return max(rivals.values(), key=fit, default=None)


def with_unique_ids(entries: Iterable[Entry], taken: Iterable[str] = ()) -> list[Entry]:
    """Give the next free number to each entry whose id is already in use."""
    entries, used = list(entries), set(taken)
    reserved = used | {entry.id for entry in entries}
    free_ids = (str(number) for number in count(len(used) + 1) if str(number) not in reserved)
    for index, entry in enumerate(entries):
        if entry.id in used:
            entries[index] = entry._replace(id=next(free_ids))
        used.add(entry.id)
    return entries
