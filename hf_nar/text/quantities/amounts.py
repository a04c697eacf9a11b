"""Large amounts, which each language counts in its own steps: 5 million, 500万 and 50 lakh."""

import re
from collections.abc import Iterator
from decimal import Decimal
from functools import cache
from typing import NamedTuple

from babel.numbers import format_compact_decimal, format_decimal

from ..markup import Span
from ..numbers import FIGURE, any_of, locale_of, value_of
from .readings import RANGE, Pairer, Pairing

_MYRIADS = {"万萬만": 4, "亿億억": 8, "兆조": 12}
_STEPS = {"": 0, "十십": 1, "百백": 2, "千천": 3}
# What CLDR lacks, as powers of ten
_OTHER_WORDS = {
    "en": {"bn": 9, "tn": 12, "mn": 6, "m": 6, "lakh": 5, "crore": 7},
    "de": {"mill": 6, "mia": 9, "trillion": 18, "billiarde": 15},
}
_MIN_LONG_WORD = 5  # a shorter one, such as M, may be a unit
_MIN_LARGE = 1000
_MAX_WRITTEN = 10**18
_MAX_DECIMALS = 3
_MAX_ENDING = 3
_RANGE = re.compile(RANGE)


class _Amount(NamedTuple):
    """A number, with any word that multiplies it."""

    span: Span
    figure: Decimal  # what its first digits say
    values: frozenset[Decimal]
    is_marked: bool

    @property
    def is_certain(self) -> bool:
        return len(self.values) == 1


def pair_amounts(texts: tuple[str, str], languages: tuple[str, str]) -> list[Pairing]:
    """An amount with the wrong step is wrong as a whole: 4 Billionen for 4 billion, or 50万 for 5,000,000."""
    pairer = Pairer(_read, texts, languages)
    pairings = pairer.take_right(lambda ours, theirs: ours.values & theirs.values)
    plain = {amount.figure for amount in pairer.theirs if not amount.is_marked}

    def is_meant(ours: _Amount, theirs: _Amount) -> bool:
        is_lost = ours.is_marked or (abs(ours.figure) >= _MIN_LARGE and ours.figure not in plain)
        is_sure = ours.is_certain and theirs.is_certain and abs(min(ours.values)) < _MAX_WRITTEN
        return is_lost and theirs.is_marked and is_sure

    for ours, theirs in pairer.take(is_meant):
        pairings.append(Pairing(ours.span, theirs.span, _written(min(ours.values), languages[1])))
    return pairings


def _written(value: Decimal, language: str) -> str:
    locale = locale_of(language)
    short = format_compact_decimal(value, format_type="long", locale=locale, fraction_digits=_MAX_DECIMALS)
    is_exact = any(value in amount.values for amount in _read(short, language))
    return short if is_exact else format_decimal(value, locale=locale, decimal_quantization=False)


def _read(text: str, language: str) -> Iterator[_Amount]:
    pattern, position = _pattern(language), 0
    while found := pattern.search(text, position):
        position, figure, word = found.end(), value_of(found["figure"], language), found["word"] or ""
        if figure is None:
            continue
        values = {_scaled(figure, found, language)}
        if _is_myriad(word):
            rest, position = _smaller_steps(found, language)
            values = {min(values) + rest}
        elif word and len(word) < _MIN_LONG_WORD:
            values.add(figure)
        elif word:
            position += len(re.findall(r"^[^\W\d]*", text[position : position + _MAX_ENDING])[0])
        elif (gap := _RANGE.match(text, position)) and (end := pattern.match(text, gap.end())):
            values.add(_scaled(figure, end, language))
        span = Span("number", found.start(), position, text[found.start() : position])
        yield _Amount(span, figure, frozenset(values), values != {figure})


def _smaller_steps(found: re.Match[str], language: str) -> tuple[Decimal, int]:
    """The value and the end of what follows the first step of 1億2000万."""
    total, text = Decimal(), found.string
    while found["word"] and (more := found.re.match(text, found.end() + text.startswith(" ", found.end()))):
        part = _scaled(value_of(more["figure"], language) or Decimal(), more, language)
        is_apart = more.start() > found.end() and not more["word"]
        if is_apart or not 0 < part < _scaled(Decimal(1), found, language):
            break
        total, found = total + part, more
    return total, found.end()


def _scaled(figure: Decimal, found: re.Match[str], language: str) -> Decimal:
    return figure.scaleb(_powers(language).get(_key(found["word"] or ""), 0))


def long_multipliers(language: str) -> dict[str, int]:
    """The words such as "million" that cannot be taken for a unit, with their powers of ten."""
    return {word: power for word, power in _words(language).items() if len(word) >= _MIN_LONG_WORD}


def _is_myriad(word: str) -> bool:
    return any(word[-1:] in letters for letters in _MYRIADS) and bool(word)


def _key(word: str) -> str:
    return "".join(word.lower().split())


@cache
def _words(language: str) -> dict[str, int]:
    """The words that multiply a number, with their powers of ten."""
    locale = locale_of(language)
    words = dict(_OTHER_WORDS.get(locale.language, {}))
    for style in ("short", "long"):
        for patterns in locale.compact_decimal_formats[style].values():
            for size, pattern in patterns.items():
                if found := re.fullmatch(r"(0+)\s?([^0;]+)", pattern.pattern.replace("'", "")):
                    words[found[2].strip("\u200f").rstrip(".")] = len(size) - len(found[1])
    for myriads, power in (
        [*_MYRIADS.items(), ("", 0)] if locale.language in ("zh", "ja", "ko", "yue") else ()
    ):
        for steps, step in _STEPS.items():
            words |= {a + b: step + power for a in steps or [""] for b in myriads or [""] if a + b}
    return words


@cache
def _powers(language: str) -> dict[str, int]:
    return {_key(word): power for word, power in _words(language).items()}


@cache
def _pattern(language: str) -> re.Pattern[str]:
    words = _words(language)
    long = any_of(long_multipliers(language))
    unspaced = any_of(word for word in words if word[0] >= "\u3000")
    # A long word may have an ending that CLDR does not list.
    word = rf"(?P<word>{unspaced}|(?:{long})(?=[^\W\d]{{0,{_MAX_ENDING}}}\b)|(?:{any_of(words)})(?!\w))"
    return re.compile(rf"(?P<figure>{FIGURE})(?:\s?{word})?", re.IGNORECASE)
