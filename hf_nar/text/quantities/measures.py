"""Lengths, weights and other measures, whose units may be in words, or converted."""

import re
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

from babel.units import format_unit

from ..flags import Kind
from ..markup import Span
from ..numbers import FIGURE, any_of, locale_of, value_of
from .amounts import long_multipliers
from .readings import RANGE, Pairer, Pairing


class _Unit(NamedTuple):
    """A unit by its name in CLDR, which starts with what it measures."""

    name: str
    symbols: str
    size: float  # in the metric unit
    zero: float = 0.0

    @property
    def dimension(self) -> str:
        return self.name.partition("-")[0]


_METRIC = [
    _Unit("length-kilometer", "km", 1e3),
    _Unit("length-meter", "m", 1),
    _Unit("length-centimeter", "cm", 1e-2),
    _Unit("length-millimeter", "mm", 1e-3),
    _Unit("mass-kilogram", "kg", 1),
    _Unit("mass-gram", "g", 1e-3),
    _Unit("mass-milligram", "mg", 1e-6),
    _Unit("mass-microgram", "µg μg mcg", 1e-9),
    _Unit("volume-liter", "l L", 1),
    _Unit("volume-milliliter", "ml mL", 1e-3),
    _Unit("speed-kilometer-per-hour", "km/h kph", 1),
    _Unit("temperature-celsius", "°C ℃", 1),
]
_CUSTOMARY = [
    _Unit("length-mile", "mi", 1609.344),
    _Unit("length-yard", "yd", 0.9144),
    _Unit("length-foot", "ft", 0.3048),
    _Unit("length-inch", "″", 0.0254),
    _Unit("mass-pound", "lb lbs", 0.45359237),
    _Unit("mass-ounce", "oz", 0.028349523),
    _Unit("volume-gallon", "gal", 3.785411784),
    _Unit("speed-mile-per-hour", "mph", 1.609344),
    _Unit("temperature-fahrenheit", "°F ℉", 5 / 9, 32),
]
_ROUNDING = 0.03  # of a value that was converted between the two systems
_COUNTS = (1, 2, 5, 1.5)  # which between them take each plural form of most languages
_RANGE = re.compile(rf"{RANGE}(?=\d)")


class _Measure(NamedTuple):
    """A number with its unit."""

    span: Span
    number: float
    unit: _Unit
    written_unit: str  # empty at the start of a range
    is_marked: bool = True

    @property
    def value(self) -> float:
        return (self.number - self.unit.zero) * self.unit.size

    @property
    def is_in_words(self) -> bool:
        return bool(self.written_unit) and self.written_unit.replace(" ", "") not in self.unit.symbols.split()


def pair_measures(texts: tuple[str, str], languages: tuple[str, str]) -> list[Pairing]:
    """8 km is right for 5 miles, and 5 km is wrong."""
    pairer = Pairer(_read, texts, languages)
    pairer.take(lambda ours, theirs: ours.unit == theirs.unit and ours.number == theirs.number)
    pairings = pairer.take_right(_is_converted)
    for ours, theirs in pairer.take(_has_other_unit):
        right = format_unit(ours.number, ours.unit.name, "long", "#,##0.######", locale_of(languages[1]))
        pairings.append(Pairing(ours.span, theirs.span, right, Kind.UNIT))
    return pairings


def _is_converted(ours: _Measure, theirs: _Measure) -> bool:
    if ours.unit == theirs.unit or ours.unit.dimension != theirs.unit.dimension:
        return False
    error = abs(ours.value - theirs.value)
    if (ours.unit in _METRIC) == (theirs.unit in _METRIC):
        return error <= 1e-6 * abs(ours.value)
    is_whole = theirs.number.is_integer()
    half_step = min(theirs.unit.size / (2 if is_whole else 20), max(abs(ours.value) / 8, ours.unit.zero / 50))
    return ours.number != theirs.number and error <= max(_ROUNDING * abs(ours.value), half_step)


def _has_other_unit(ours: _Measure, theirs: _Measure) -> bool:
    """One symbol for another is not counted here, since it can be mended without the language's words."""
    is_alike = ours.number == theirs.number and ours.unit.dimension == theirs.unit.dimension
    return is_alike and bool(theirs.written_unit) and (ours.is_in_words or theirs.is_in_words)


def _read(text: str, language: str) -> Iterator[_Measure]:
    pattern, units = _pattern(language), _units(language)
    for found in pattern.finditer(text):
        gap = None if found["unit"] else _RANGE.match(text, found.end())
        named = (gap and pattern.match(text, gap.end())) or found
        unit, number = units.get(_key(named["unit"] or "")), value_of(found["figure"], language)
        if unit and number is not None:
            span = Span("number", *found.span(), found[0])
            power = long_multipliers(language).get(named["multiplier"], 0)
            yield _Measure(span, float(number.scaleb(power)), unit, found["unit"] or "")


def _key(name: str) -> str:
    return "".join(name.casefold().split())


@cache
def _names(language: str) -> dict[str, _Unit]:
    own = locale_of(language)
    return {
        re.sub(r"[\d.,]", "", format_unit(count, unit.name, "long", locale=locale)).strip(): unit
        for locale in ([own, locale_of("en-GB")] if own.language == "en" else [own])
        for unit in _METRIC + _CUSTOMARY
        for count in _COUNTS
    }


@cache
def _units(language: str) -> dict[str, _Unit]:
    symbols = {symbol: unit for unit in _METRIC + _CUSTOMARY for symbol in unit.symbols.split()}
    return {_key(name): unit for name, unit in (_names(language) | symbols).items() if name}


@cache
def _pattern(language: str) -> re.Pattern[str]:
    symbols = any_of(one.replace("°", "° ") for unit in _METRIC + _CUSTOMARY for one in unit.symbols.split())
    # A name may have an ending that CLDR does not list.
    unit = rf"(?P<unit>(?P<name>(?i:{any_of(_names(language))}))|{symbols})(?(name)[ns]?)"
    multiplier = rf"(?: (?P<multiplier>{any_of(long_multipliers(language))}))?"
    return re.compile(rf"(?P<figure>{FIGURE})(?:{multiplier}[\s-]?{unit}(?![a-zA-Zà-ÿа-я\d²³]))?")
