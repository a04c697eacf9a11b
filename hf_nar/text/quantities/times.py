"""Times of day, on the clocks of 12 and of 24 hours."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ..flags import Kind
from ..markup import Span
from ..numbers import any_of, locale_of
from .readings import RANGE, Pairer, Pairing

_HOUR_WORD = r"(?:h|Uhr|uur|o['’]clock|heures?|horas?|ore|час\w{0,2}|giờ)(?![^\W\d])|[時时点點시]"
_TIME = re.compile(
    rf"""(?<![\d.,:])(?P<hour>[01]?\d|2[0-4])
    (?:(?:[:.]|\s?(?:{_HOUR_WORD})\s?)(?P<minute>[0-5]\d|\d(?=[分분]))(?:[:.](?P<second>[0-5]\d))?
      |(?=[時时点點](?P<half>半)))?(?![.,:]?\d)""",
    re.VERBOSE,
)
_AFTER_HOUR = re.compile(rf"\s?(?:{_HOUR_WORD})")
_ENGLISH_RANGE = re.compile(r"\s?(?:[-–]|to|till|until|through|or)\s?")
_PERIODS = {
    "am": ("am", "morning", "night", "midnight"),
    "pm": ("pm", "noon", "afternoon", "evening", "night"),
}


class _Time(NamedTuple):
    """Digits that may be a time of day."""

    span: Span
    hours: frozenset[int]  # that it may mean
    rest: tuple[int, int]  # minutes and seconds
    is_marked: bool
    half: str = ""  # "am" or "pm", if that is written by it or by the end of its range


def pair_times(texts: tuple[str, str], languages: tuple[str, str]) -> list[Pairing]:
    """A bare 6 for 6 pm is wrong, and so is 12 for 12 am."""
    pairer = Pairer(_read, texts, languages)

    def is_same(ours: _Time, theirs: _Time) -> bool:
        return bool(ours.rest == theirs.rest and ours.hours & theirs.hours)

    def looks_same(ours: _Time, theirs: _Time) -> bool:
        return ours.rest == theirs.rest and min(ours.hours) % 12 == min(theirs.hours) % 12

    pairings = pairer.take_right(
        lambda one, other: one.half and other.is_marked and max(other.hours) > 12 and is_same(one, other)
    )
    has_twins = len({min(time.hours) % 12 for time in pairer.ours}) < len(pairer.ours)
    for ours, theirs in pairer.take(lambda one, other: one.half and looks_same(one, other)):
        right = "" if is_same(ours, theirs) else _on_24_hours(min(ours.hours), theirs)
        pairings.append(Pairing(ours.span, theirs.span, right, Kind.NUMBER if has_twins else Kind.MENDED))
    return pairings + pairer.take_right(is_same)


def _on_24_hours(hour: int, wrong: _Time) -> str:
    if wrong.half or not wrong.span.text[0].isdigit():
        return f"{hour}:{wrong.rest[0]:02}" + f":{wrong.rest[1]:02}" * bool(wrong.rest[1])
    return re.sub(r"\d+", str(hour), wrong.span.text, count=1)


def _read(text: str, language: str) -> Iterator[_Time]:
    periods = _periods(language)
    possible = {half for half in _PERIODS if periods[half].search(text)}
    times = [_time(found, language, possible) for found in _TIME.finditer(text)]
    for time, end in zip(times, [*times[1:], None], strict=False):
        gap = text[time.span.end : end.span.start] if end else ""
        if end and end.is_marked and re.fullmatch(RANGE, gap):
            time = _as_start_of_range(time, end, gap, text)
        yield time
    for name, hour in (("midnight", 0), ("noon", 12)):
        for found in periods[name].finditer(text):
            yield _Time(Span("number", *found.span(), found[0]), frozenset([hour]), (0, 0), False)


def _time(found: re.Match[str], language: str, possible_halves: set[str]) -> _Time:
    text, hour, end = found.string, int(found["hour"]), found.end()
    rest = 30 if found["half"] else int(found["minute"] or 0), int(found["second"] or 0)
    is_marked = bool(found["minute"] or _AFTER_HOUR.match(text, end))
    hours, half = {hour % 24}, ""
    if 1 <= hour <= 12 and (marker := _marker(language).match(text, end)):
        half, end = f"{marker[1].lower()}m", marker.end()
        hours = {_hour_in(half, hour)}
    elif 1 <= hour <= 12:
        hours |= {_hour_in(one, hour) for one in possible_halves}
    span = Span("number", found.start(), end, text[found.start() : end])
    return _Time(span, frozenset(hours), rest, is_marked or bool(half), half)


def _as_start_of_range(start: _Time, end: _Time, gap: str, text: str) -> _Time:
    """In "6 to 8 pm" the 6 is in the evening too, but the 9 of "9 to 5 pm" is not."""
    hour = int(re.findall(r"\d+", start.span.text)[0])
    is_range = _ENGLISH_RANGE.fullmatch(gap) or text[: start.span.start].lower().endswith("between ")
    if start.half or not (end.half and is_range and 1 <= hour <= 12):
        return start._replace(is_marked=start.is_marked or not end.half)
    half = end.half if hour % 12 < min(end.hours) % 12 else {"am": "pm", "pm": "am"}[end.half]
    return start._replace(hours=frozenset([_hour_in(half, hour)]), is_marked=True, half=half)


def _hour_in(half: str, hour: int) -> int:
    return hour % 12 + 12 * (half == "pm")


@cache
def _marker(language: str) -> re.Pattern[str]:
    # Outside English, a small "am" is a word.
    guard = "" if locale_of(language).language == "en" else r"(?!am\b)"
    return re.compile(rf"\s?{guard}([apAP])(?:\.\s?[mM]\b|[mM]\b)(?:(?<=[.\s][mM])\.(?=\s*[a-z,\d]))?")


@cache
def _periods(language: str) -> dict[str, re.Pattern[str]]:
    """The words for each half of the day, for noon and for midnight."""
    contexts = locale_of(language).day_periods
    names = [
        (period.rstrip("12"), name)
        for context in ("format", "stand-alone")
        for width in ("wide", "abbreviated")
        for period, name in contexts[context][width].items()
        if name.upper() not in ("AM", "PM")
    ]
    patterns = {}
    for key, periods in (_PERIODS | {"noon": ("noon",), "midnight": ("midnight",)}).items():
        words = any_of(name for period, name in names if period in periods)
        patterns[key] = re.compile(rf"(?<![a-zà-ÿа-я-])(?:{words})(?![a-zà-ÿа-я])", re.IGNORECASE)
    return patterns
