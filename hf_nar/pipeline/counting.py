"""Showing a model which plural form to write, by a number in place of the placeholder.

Romanian has "%d fișiere" and "%d de fișiere" for "%d files", and only "20 files" tells them apart.
"""

import re
from collections.abc import Callable, Sequence
from dataclasses import replace

from ..text.flags import Flag, Kind
from ..text.markup import find_markup
from ..text.messages.plurals import Plurals
from ..text.usage import Usage
from .translation import EXACT, Translate, Translation

_ORDINALS: dict[str, int | None] = {"st": 1, "nd": 2, "rd": 3, "th": 14}


def translate_counted(
    translate: Translate,
    plurals: Plurals,
    is_known: Callable[[str], object],
    texts: Sequence[str],
    usages: Sequence[Usage],
) -> list[list[Translation]]:
    """Translate texts of which some are plural forms. Where a number does not work, the placeholder stays."""
    numbers = {
        place: number
        for place, (text, usage) in enumerate(zip(texts, usages, strict=True))
        if (number := _number_for(text, usage, plurals)) and not is_known(text)
    }
    shown = [
        text.replace(usages[place].counter, numbers[place]) if place in numbers else text
        for place, text in enumerate(texts)
    ]
    results, failed = translate(shown, usages), []
    for place, number in numbers.items():
        restored = [_restored(one, texts[place], usages[place], number) for one in results[place]]
        results[place] = list(filter(None, restored))
        if not all(restored):
            failed.append(place)
    if failed:
        again = translate([texts[place] for place in failed], [usages[place] for place in failed])
        for place, ranked in zip(failed, again, strict=True):
            results[place] = [_checked(one, usages[place]) for one in ranked]
    return results


def _number_for(text: str, usage: Usage, plurals: Plurals) -> str:
    if not usage.counter or text.count(usage.counter) != 1:
        return ""
    if ending := _ordinal_ending(text, usage):
        number = _ORDINALS[ending]
    elif re.search(rf"(?<![^\s(>]){re.escape(usage.counter)}(?![^\s<])", text):
        number = plurals.example(usage.plural)
    else:
        return ""
    return "" if number is None or re.search(rf"(?<!\w){number}", text) else str(number)


def _ordinal_ending(text: str, usage: Usage) -> str:
    found = re.search(rf"{re.escape(usage.counter)}({'|'.join(_ORDINALS)})\b", text)
    return found[1] if found else ""


def _checked(translation: Translation, usage: Usage) -> Translation:
    if ending := _ordinal_ending(translation.text, usage):
        flag = Flag(Kind.PLURAL, f"the ordinal still has the English ending '{ending}'")
        return replace(translation, flags=[*translation.flags, flag])
    return translation


def _restored(translation: Translation, source: str, usage: Usage, number: str) -> Translation | None:
    text, count = re.subn(rf"(?<![\w%]){number}(?!\d)", lambda _: usage.counter, translation.text)
    is_lost = count != 1 or _unnumbered(text) != _unnumbered(source)
    if is_lost or translation.warnings or _ordinal_ending(text, usage):
        return None
    # An entry for that very number is no exact match for the source, but it does show the form.
    return replace(translation, text=text, match=min(translation.match, EXACT - 1), plural=usage.plural)


def _unnumbered(text: str) -> list[str]:
    return [span.text for span in find_markup(text) if span.kind == "sequential"]
