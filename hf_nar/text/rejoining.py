"""Closing up what Moses rules split and cannot join again: "% s", "< b >" and "10: 30"."""

import re
from collections.abc import Collection

from .markup import Span, find_markup, is_closing, is_opening

_TIME_OR_FRACTION = re.compile(r"(?<!\d)\d++(?:[:/]\d++)+")
_OPENERS = "([{\"'„“‚‘«»"  # at the start of a word


def rejoin(translation: str, source: str, tag_names: Collection[str] = ()) -> str:
    """Close up markup and numbers that the translation has with spaces inside.

    It mends only what the source has unbroken, and the translation too seldom.
    """
    spans = find_markup(source, tag_names)
    spans += [Span("number", *found.span(), found[0]) for found in _TIME_OR_FRACTION.finditer(source)]
    for span in sorted(spans, key=lambda span: -len(span.text)):
        found = list(_loosely(span.text).finditer(translation))
        broken = [one for one in found if one[0] != span.text]
        if broken and len(found) - len(broken) < sum(other.text == span.text for other in spans):
            before, after = translation[: broken[0].start()], translation[broken[0].end() :]
            translation = _spaced(before, span, after, source)
    return translation


def _loosely(text: str) -> re.Pattern[str]:
    pattern = " *".join(map(re.escape, re.findall(r"[^\W_]+|\S", text)))
    return re.compile(r"(?<![^\W_])" * text[0].isalnum() + pattern + r"(?![^\W_])" * text[-1].isalnum())


def _spaced(before: str, span: Span, after: str, source: str) -> str:
    """Put `span` between `before` and `after`, spaced as in the source.

    Moses hangs % on the word before it, and sets a tag off from the words inside it.
    """
    was_spaced = not source[span.start - 1 : span.start].strip()
    if is_closing(span.text):
        before = before if was_spaced else before.rstrip()
    elif was_spaced and before.rstrip(_OPENERS)[-1:].strip():
        before += " "
    if is_opening(span.text) and source[span.end : span.end + 1].strip():
        after = after.lstrip()
    return before + span.text + after
