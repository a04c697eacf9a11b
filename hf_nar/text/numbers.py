"""The ways in which a translation may write its source's numbers."""

import re
import unicodedata
from collections.abc import Iterable
from decimal import Decimal
from functools import cache

from babel import Locale, localedata, numbers

from .languages import Language, parse_code

_SPACES = " \u00a0\u202f\u2009'’"  # what groups digits and has no other meaning in a number
_MAX_LENGTH = 24
_MINUSES = "-−–"
# After a word, a unit or another number, a dash is a hyphen or a range.
_SIGN = rf"(?:(?<![^\s(\[=:\u200e\u200f\u061c])(?<![\d%] )[{_MINUSES}])?"
NUMBER = _SIGN + r"\d+(?:[.,:]\d+)*"
SPACED_NUMBER = _SIGN + rf"[1-9]\d{{0,2}}(?:[{_SPACES}]\d{{3}})+(?:[.,]\d+)?(?!\d)"
FIGURE = rf"(?<![\d.,:])(?:{SPACED_NUMBER}|{NUMBER})"
_OTHER_DIGIT = re.compile(r"[^\D0-9]|(?<=\d)(?:[٫٬](?=\d)|[،，．：](?=[^\D0-9]))")
_SEPARATORS = dict(zip("٫٬،，．：", ".,,,.:", strict=True))


@cache
def locale_of(language: str) -> Locale:
    """The closest locale that CLDR has, or else English."""
    code = parse_code(language) or Language("en")
    base, script, region = code.modern_base, code.script.title(), code.region.upper()
    names = [f"{base}_{script}_{region}", f"{base}_{code.likely_script.title()}_{region}", f"{base}_{region}"]
    return Locale.parse(next(filter(localedata.exists, [*names, f"{base}_{script}", base, code.group, "en"])))


def any_of(words: Iterable[str]) -> str:
    """A pattern for the longest of some words, with any kind of space in them."""
    ordered = sorted(filter(None, words), key=lambda word: (-len(word), word))
    return "|".join(r"\s?".join(map(re.escape, word.split())) for word in ordered) or "(?!)"


def with_ascii_digits(text: str, language: str) -> str:
    """A text of the same length, with 0 to 9 for the digits of any script."""

    def plain(found: re.Match[str]) -> str:
        if found[0] in "٫٬":
            return _symbols(language)[found[0] == "٫"]
        return _SEPARATORS.get(found[0]) or str(unicodedata.digit(found[0]))

    return _OTHER_DIGIT.sub(plain, text)


def value_of(number: str, language: str) -> Decimal | None:
    """A number's value, unless it is a time, a version, a serial number or the like."""
    if len(number) > _MAX_LENGTH:
        return None
    if number[0] in _MINUSES:
        value = value_of(number[1:], language)
        return value and -value
    if grouped := _grouped(number, language):
        return Decimal(f"{''.join(grouped[0])}.{grouped[1]}")
    return Decimal(number.replace(",", ".")) if re.fullmatch(r"\d+(?:[.,]\d+)?", number) else None


@cache
def _symbols(language: str) -> tuple[str, str]:
    """What separates thousands, and what starts the decimals."""
    locale = locale_of(language)
    return numbers.get_group_symbol(locale), numbers.get_decimal_symbol(locale)


def _grouped(number: str, language: str) -> tuple[list[str], str] | None:
    """The groups of digits and the decimals of a number that is written in thousands."""
    group, decimal = map(re.escape, _symbols(language))
    gap = f"[{group}{_SPACES}]"
    whole = rf"[1-9]\d{{0,2}}(?:{gap}\d{{3}})+|[1-9]\d?(?:{gap}\d\d)+{gap}\d{{3}}|[1-9]\d{{3,}}"
    found = re.fullmatch(rf"({whole})(?:{decimal}(\d+))?", number)
    if not found:
        return None
    digits = re.sub(r"\D", "", found[1])
    return [digits[max(0, end - 3) : end] for end in range(len(digits), 0, -3)][::-1], found[2] or ""


def _would_mislead(number: str, src_lang: str, tgt_lang: str) -> bool:
    """Whether a number means another in the target language, as English 1,500 and German 1.500 do."""
    is_ambiguous = re.fullmatch(r"[1-9]\d{0,2}[.,]\d{3}", number) is not None
    return is_ambiguous and _symbols(src_lang)[1] != _symbols(tgt_lang)[1]


def spellings(number: str, src_lang: str, tgt_lang: str) -> set[str]:
    if number[0] in _MINUSES:
        return {minus + way for minus in _MINUSES for way in spellings(number[1:], src_lang, tgt_lang)}
    ways = {number, number.translate(str.maketrans(".,:", ",.."))}
    if grouped := _grouped(number, src_lang):
        groups, decimals = grouped
        for separator in ("", ".", ",", *_SPACES):
            points = [point + decimals for point in ".," if point != separator] if decimals else [""]
            # India groups by twos above a thousand: 12,34,567.
            lakhs = re.sub(r"(?<=\d)(?=(?:\d\d){0,9}\d{3}$)", separator, "".join(groups))
            ways.update(whole + point for whole in (separator.join(groups), lakhs) for point in points)
    return ways - {number} if _would_mislead(number, src_lang, tgt_lang) else ways


def may_end_range(text: str, start: int) -> bool:
    """Whether the number at `start` has a minus that may be a dash, as in "800 mg –1400 mg"."""
    return text[start] in _MINUSES and any(map(str.isdigit, text[max(0, start - 10) : start]))


def localised(number: str, src_lang: str, tgt_lang: str, in_place_of: str = "") -> str:
    """A number as the target language writes it.

    1,000 would be misread in German. 4.4 may be a section, so it follows the number it replaces.
    """
    if number[0] in _MINUSES:
        return number[0] + localised(number[1:], src_lang, tgt_lang, in_place_of)
    group, decimal = _symbols(tgt_lang)
    grouped = _grouped(number, src_lang)
    if grouped and not re.fullmatch(r"\d+(?:\D\d{1,2})?", number):
        return group.join(grouped[0]) + (decimal + grouped[1] if grouped[1] else "")
    if _would_mislead(number, src_lang, tgt_lang):
        return number.translate(str.maketrans(".,", ",."))
    if re.fullmatch(r"\d+[.,]\d+", number) and decimal in in_place_of:
        return re.sub(r"[.,]", decimal, number)
    return number
