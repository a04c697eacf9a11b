"""Language labels as files and models spell them: de, DE-de, de_DE, deu_Latn, German, Deutsch."""

import re
from collections.abc import Iterable
from functools import cache
from typing import NamedTuple

from babel import Locale, localedata
from babel.core import get_global

_CODE = re.compile(r"([a-z]{2,3})(?:[-_]([a-z]{4}))?(?:[-_]([a-z]{2}|\d{2,3}))?")
_NAME = re.compile(r"(.+?)\s*(?:\((.+)\))?")


class Language(NamedTuple):
    """A language's code, with its script and region if they are given."""

    base: str
    script: str = ""
    region: str = ""

    @property
    def likely_script(self) -> str:
        likely = get_global("likely_subtags")
        full = likely.get(f"{self.base}_{self.region.upper()}") or likely.get(self.base) or "_"
        return self.script or full.split("_")[1].lower()


@cache
def parse_code(code: str) -> Language | None:
    found = _CODE.fullmatch(code.strip().lower())
    if not found:
        return None
    base, script, region = found.groups("")
    if len(base) == 3:
        base = get_global("language_aliases").get(base, base).split("_")[0]
    # mBART writes "any region" as XX.
    return Language(base, script, "" if region == "xx" else region)


def base_language(code: str) -> str:
    language = parse_code(code)
    return language.base if language else code


@cache
def _names(speaker: str) -> tuple[dict[str, str], dict[str, str]]:
    """Languages and regions by their names in the `speaker` language."""
    locale = Locale(speaker if localedata.exists(speaker) else "en")
    return (
        {name.casefold(): code for code, name in locale.languages.items()},
        {name.casefold(): code.lower() for code, name in locale.territories.items()},
    )


def parse_label(label: str, speaker: str = "en") -> Language | None:
    """Read a code, or a name such as "German (Austria)" in English or in the `speaker` language."""
    found = _NAME.fullmatch(label.strip().casefold())
    if not found:
        return None
    name, detail = found.groups("")
    if not detail and (coded := parse_code(name)):
        return coded
    for languages, regions in (_names("en"), _names(speaker)):
        if language := parse_code(languages.get(name, "")):
            if (coded := parse_code(detail)) and coded.base == language.base:
                return coded
            return language._replace(region=regions.get(detail, detail) or language.region)
    return None


def is_language(label: str) -> bool:
    language = parse_label(label)
    return language is not None and localedata.exists(language.base)


@cache
def _fit(wanted: str, label: str, any_region: bool, speaker: str) -> int:
    """How well `label` serves for `wanted`: 0 if it does not, more if it is closer."""
    if wanted.casefold() == label.strip().casefold():
        return 5
    ours = parse_label(wanted)
    theirs = ours and (parse_label(label, ours.base) or parse_label(label, base_language(speaker)))
    if not ours or not theirs or ours.base != theirs.base:
        return 0
    same_script = ours.likely_script == theirs.likely_script
    if not same_script and all(language.script or language.region for language in (ours, theirs)):
        return 0
    if ours.region and theirs.region and ours.region != theirs.region and not any_region:
        return 0
    return 1 + same_script + 2 * (same_script and ours.region == theirs.region)


def find_language(
    wanted: str, labels: Iterable[str], *, any_region: bool = False, speaker: str = "en"
) -> str | None:
    """The label that means `wanted`: en finds EN-US, but pt-BR finds pt-PT only with `any_region`.

    A label may be a name in English, in the language itself or in the `speaker` language.
    """
    fits = {label: _fit(wanted, label, any_region, speaker) for label in labels}
    best_fit = max(fits.values(), default=0)
    if best_fit == 0:
        return None
    best = [label for label, fit in fits.items() if fit == best_fit]
    if len(best) > 1:
        raise ValueError(f"The language '{wanted}' could mean {' or '.join(best)}. Name one of them.")
    return best[0]


def same_language(first: str, second: str) -> bool:
    return find_language(first, [second]) is not None
