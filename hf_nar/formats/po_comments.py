"""The comments and the fuzzy flag of a PO entry that has been filled."""

import re

from .notes import NOTE_STARTS, origin_note, warning_notes
from .po_syntax import flags_of
from .targets import Target

_NOTE = re.compile(rf"\s*# (?:msgstr\[(?P<form>\d+)\]: )?(?:{'|'.join(NOTE_STARTS)})")


def marked(comments: list[str], written: dict[int, Target], is_whole: bool) -> list[str]:
    """An entry's comment lines, once the forms in `written` are filled. `is_whole` if it has no others."""
    kept = [line for line in comments if not _is_stale(line, written, is_whole)]
    if is_whole:  # the previous msgid was that of the translation that is gone
        kept = [line for line in kept if _kind(line) != "#|"]
    if any(target.needs_review for target in written.values()):
        kept = _with_fuzzy(kept)
    elif is_whole:
        kept = without_fuzzy(kept)
    return _notes(written, is_whole) + kept


def _notes(written: dict[int, Target], is_whole: bool) -> list[str]:
    notes = {form: (origin_note(target), *warning_notes(target)) for form, target in written.items()}
    if is_whole and len(set(notes.values())) == 1:
        return [f"# {note}" for note in notes.popitem()[1]]
    return [f"# msgstr[{form}]: {note}" for form in notes for note in notes[form]]


def _is_stale(line: str, written: dict[int, Target], is_whole: bool) -> bool:
    found = _NOTE.match(line)
    return found is not None and (is_whole or int(found["form"] or -1) in written)


def _kind(line: str) -> str:
    return line.lstrip()[:2]


def _with_fuzzy(comments: list[str]) -> list[str]:
    """The comment lines with the fuzzy flag set.

    Fuzzy keeps gettext from using a translation until someone has reviewed it.
    """
    if any("fuzzy" in flags_of(line) for line in comments):
        return comments
    place = next((place for place, line in enumerate(comments) if _kind(line) in ("#,", "#|")), len(comments))
    before, after = comments[:place], comments[place:]
    if after and _kind(after[0]) == "#,":
        return [*before, after[0].replace("#,", "#, fuzzy,", 1), *after[1:]]
    return [*before, "#, fuzzy", *after]


def without_fuzzy(comments: list[str]) -> list[str]:
    return [
        re.sub(r"[,\s]*\bfuzzy\s*$|\bfuzzy\b[,\s]*", "", line) if flags_of(line) else line
        for line in comments
        if flags_of(line) != ["fuzzy"]
    ]
