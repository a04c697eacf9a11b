"""What a bilingual file tells its reviewer about a target."""

import re

from .targets import Target

_EXACT = "Exact match found by hf-nar"
_MACHINE = "Machine translation by hf-nar"
_WARNING = "Warning from hf-nar"
NOTE_STARTS = (_EXACT, _MACHINE, _WARNING)
# These would end a comment's line, or are not allowed in XML.
_UNWRITABLE = re.compile(r"[\x00-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff\ufffe\uffff]")


def origin_note(target: Target) -> str:
    if target.is_exact:
        return f"{_EXACT}."
    return f"{_MACHINE}." if target.match is None else f"{_MACHINE}, from a match of {target.match}%."


def warning_notes(target: Target) -> list[str]:
    """A line for each warning. It ends in a stop, because gettext joins the next line to a backslash."""
    lines = (_UNWRITABLE.sub(lambda found: ascii(found[0])[1:-1], text) for text in target.warnings)
    return [f"{_WARNING}: {line.removesuffix('.')}." for line in lines]
