"""The ways in which a translation may write its source's numbers."""

import re
from functools import cache

from babel import localedata, numbers

from .languages import base_language

_SPACES = " \u00a0\u202f"
_MINUSES = "-−–"
# After a word, a unit or another number, a dash is a hyphen or a range.
_SIGN = rf"(?:(?<![^\s(\[=:])(?<![\d%] )[{_MINUSES}])?"
NUMBER = _SIGN + r"\d+(?:[.,:]\d+)*"
SPACED_NUMBER = _SIGN + rf"[1-9]\d{{0,2}}(?:[{_SPACES}]\d{{3}})+(?:[.,]\d+)?(?!\d)"


@cache
def _symbols(language: str) -> tuple[str, str]:
    """What separates thousands, and what starts the decimals."""
    locale = base_language(language) if localedata.exists(base_language(language)) else "en"
    return numbers.get_group_symbol(locale), numbers.get_decimal_symbol(locale)


def _grouped(number: str, language: str) -> tuple[list[str], str] | None:
    """The groups of digits and the decimals of a number that is written in thousands."""
    group, decimal = map(re.escape, _symbols(language))
    found = re.fullmatch(
        rf"([1-9]\d{{0,2}}(?:[{group}{_SPACES}]\d{{3}})+|[1-9]\d{{3,}})(?:{decimal}(\d+))?", number
    )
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
            ways.update(separator.join(groups) + point for point in points)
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
