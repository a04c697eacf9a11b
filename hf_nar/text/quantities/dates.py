"""Dates, in any order and with the month in digits or by name."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from ..markup import Span
from ..numbers import any_of, locale_of
from .readings import Pairer, Pairing

_YEAR = r"[12]\d{3}"
_DAY = r"[0-3]?\d(?!\d|[.,:]\d)"
_IN_DIGITS = (
    rf"(?:{_YEAR}|\d\d?)(?P<gap>\u200f?[./-]) ?\d\d?(?P=gap) ?(?:{_YEAR}|\d\d?)"
    rf"|\d\d?[./]{_YEAR}|\d\d?\.\d\d?\.(?= [a-z])"
    rf"|(?:{_YEAR} ?[年년] ?)?\d\d? ?[月월](?: ?\d\d? ?[日일号])?"
)

_Value = tuple[int | None, int, int | None]  # the year of its century, the month and the day


class _Date(NamedTuple):
    """A date, and the ways in which it can be read."""

    span: Span
    values: frozenset[_Value]
    is_marked: bool = True


def pair_dates(texts: tuple[str, str], languages: tuple[str, str]) -> list[Pairing]:
    return Pairer(_read, texts, languages).take_right(lambda ours, theirs: ours.values & theirs.values)


def _read(text: str, language: str) -> Iterator[_Date]:
    months = _months(language)
    for found in _pattern(language).finditer(text):
        if found["month"]:
            year, day = found["year"] or found["early_year"], found["day"] or found["late_day"]
            month = months.get(_key(found["month"]), 0)
            values: set[_Value] = {(int(year) % 100 if year else None, month, int(day) if day else None)}
        else:
            values = _orders(found[0])
        yield _Date(Span("number", *found.span(), found[0]), frozenset(values))


def _orders(date: str) -> set[_Value]:
    parts = [int(part) for part in re.findall(r"\d+", date)]
    if len(parts) == 1:
        return {(None, parts[0], None)}
    if len(parts) == 2:
        low, high = sorted(parts)
        return {(high % 100, low, None)} if high > 99 else {(None, low, high), (None, high, low)}
    first, second, third = parts
    values: set[_Value] = {(first % 100, second, third)} if third < 100 else set()
    return values if first > 99 else values | {(third % 100, second, first), (third % 100, first, second)}


def _key(name: str) -> str:
    return "".join(name.lower().split())


@cache
def _months(language: str) -> dict[str, int]:
    return {_key(name): number for number, name in _month_names(language)}


def _month_names(language: str) -> list[tuple[int, str]]:
    contexts = locale_of(language).months
    return [
        (number, name.rstrip("."))
        for context in ("format", "stand-alone")
        for width in ("wide", "abbreviated")
        for number, name in contexts[context][width].items()
        if not name[0].isdigit()
    ]


@cache
def _pattern(language: str) -> re.Pattern[str]:
    names = any_of(name for _, name in _month_names(language))
    by_name = (
        rf"(?:(?P<early_year>{_YEAR})\.? (?:(?:gada|m\.) )?)?"
        r"(?:(?P<day>[0-3]?\d)(?:st|nd|rd|th|er|\.?º|\.)?[\s-](?:de |of |d’|ב)?)?"
        rf"(?<![a-zà-ÿа-я])(?P<month>{names})(?![^\W\d])\.?"
        rf"(?(day)|(?:\s(?P<late_day>{_DAY})(?:st|nd|rd|th)?)?)"
        rf"(?:[,،]?[\s-](?:\w{{2,3}} )?(?P<year>{_YEAR}))?"
    )
    return re.compile(rf"(?<![\d.,])(?:{_IN_DIGITS}|{by_name})(?!\d|\.\d)", re.IGNORECASE)
