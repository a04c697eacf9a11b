"""Whole numbers in words."""

import re
from contextlib import suppress
from functools import cache, lru_cache

from unicode_rbnf import FormatPurpose, RbnfEngine
from unicode_rbnf.engine import RbnfError

from ..markup import Span
from ..numbers import any_of, locale_of, value_of

_MAX_IN_WORDS = 1_000_000
_MIN_STEM = 4  # with an ending, a shorter word is another by chance
_COUNTS = re.compile(r"[ -]?[^\W\d]")
_AFTERNOON = re.compile(r" ?p\.? ?m\b", re.IGNORECASE)
_OTHER_WORDS = {"en": {1: ["a", "an", "once", "single"], 2: ["twice", "double", "both"], 12: ["dozen"]}}


def is_in_words(number: Span, texts: tuple[str, str], languages: tuple[str, str]) -> bool:
    """Whether the second text spells out a number of the first, and more often than the first does."""
    # A full hour is said without its minutes.
    value = value_of(number.text.removesuffix(":00"), languages[0]) if number.kind == "number" else None
    if value is None or not (0 <= value <= _MAX_IN_WORDS and value == int(value)):
        return False
    # The word for 1 is an article too, so it proves nothing for a 1 that counts nothing.
    if value == 1 and not _COUNTS.match(texts[0], number.end):
        return False
    values = [int(value), int(value) + 12] if _AFTERNOON.match(texts[0], number.end) else [int(value)]
    ours, theirs = (
        sum(len(_pattern(one, locale_of(language).language).findall(text)) for one in values)
        for text, language in zip(texts, languages, strict=True)
    )
    return theirs > ours


@lru_cache(maxsize=1024)
def _pattern(value: int, language: str) -> re.Pattern[str]:
    words = list(_OTHER_WORDS.get(language, {}).get(value, ()))
    if engine := _engine(language):
        for purpose in (FormatPurpose.CARDINAL, FormatPurpose.ORDINAL):
            with suppress(ValueError, RbnfError):  # not every language has ordinals
                words += engine.format_number(value, purpose).text_by_ruleset.values()
    # "zweimal" has the number, but "zweihundert" has another.
    spaced = rf"\b(?:{any_of(words)})(?:mal\w*|fach\w*|(?<=\w{{{_MIN_STEM}}})[nmrs])?\b"
    return re.compile(any_of(word for word in words if word >= "\u3000") + "|" + spaced, re.IGNORECASE)


@cache
def _engine(language: str) -> RbnfEngine | None:
    return RbnfEngine.for_language(language) if language in RbnfEngine.get_supported_languages() else None
