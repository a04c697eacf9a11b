"""Language labels as people, files and models spell them: de, DE-de, ger, deu_Latn, sr@latin, Deutsch."""

import re
from collections.abc import Iterable
from functools import cache, lru_cache
from typing import NamedTuple

import langcodes
from babel import Locale, localedata
from babel.core import get_global
from langcodes.data_dicts import MACROLANGUAGES

# POSIX adds an encoding and a modifier to a tag.
_CODE = re.compile(r"([a-z]{2,3})((?:-[a-z\d]{1,8})*)(?:\.(?:utf|iso)[-\d]+)?(?:@([a-z]+))?")
_NAME = re.compile(r"(.+?)\s*(?:\((.+)\))?")
# Codes of OPUS, M2M100 and .NET that no standard has.
_UNREGISTERED = {"pob": "pt-br", "ns": "nso", "zh-chs": "zh-hans", "zh-cht": "zh-hant"}
_UNREGISTERED_VARIANTS = {"formal", "informal", "posix"}  # of WordPress and ICU
_MAX_LABELS_KEPT = 4096


class Language(NamedTuple):
    """A language's code, with its script, region and variant if they are given."""

    base: str
    script: str = ""
    region: str = ""
    variant: str = ""

    @property
    def modern_base(self) -> str:
        """The usual one of the language's codes: he for iw, and fil for tl."""
        return _modern(self.base).language or self.base

    @property
    def group(self) -> str:
        """The macrolanguage if people take this language for it, as no for nb, and else the language."""
        return _group(self.modern_base)

    @property
    def likely_script(self) -> str:
        likely, base = get_global("likely_subtags"), self.modern_base
        full = likely.get(f"{base}_{self.region.upper()}") or likely.get(base) or likely.get(self.group, "_")
        script = self.script or (_modern(self.base).script or full.split("_")[1]).lower()
        return "kore" if script == "hang" else script  # Hangul, with or without some Chinese characters

    def is_like(self, other: "Language") -> bool:
        """Whether two codes are for one language, script and region aside."""
        bases = {self.modern_base, other.modern_base}
        return len(bases) == 1 or (self.group == other.group and self.group in bases)


@lru_cache(_MAX_LABELS_KEPT)
def parse_code(code: str) -> Language | None:
    # Android writes a tag with a script as b+sr+Latn.
    code = re.sub("[_+]", "-", code.strip().lower().removeprefix("b+"))
    found = _CODE.fullmatch(_UNREGISTERED.get(code, code))
    if not found:
        return None
    base, subtags, modifier = found.groups("")
    # mBART writes any region as XX, old Trados as two digits, and Android puts an r before a region.
    subtags = re.sub(r"-(?:xx|\d\d)$|(?<=-)r(?=[a-z]{2}$)", "", subtags)
    try:
        tag = _modern(_UNREGISTERED.get(base, base) + subtags)
    except ValueError:
        return None
    # A heading such as de_notes has the form of a tag too.
    if tag.extlangs or (set(tag.variants or ()) - _UNREGISTERED_VARIANTS and not tag.is_valid()):
        return None
    # Files and folders are named by a two-letter code even when it is outdated.
    is_kept = len(base) == 2 and _modern(base).language == tag.language
    script = (
        next((code for name, code in _scripts().items() if modifier.endswith(name)), "") if modifier else ""
    )
    return Language(
        base if is_kept else tag.language or base,
        script or (tag.script or "").lower(),
        (tag.territory or "").lower(),
        "-".join(tag.variants or ()) or (modifier if _is_variant(base, modifier) else ""),
    )


def base_language(code: str) -> str:
    language = parse_code(code)
    return language.base if language else code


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
            if detail in _scripts():
                return language._replace(script=_scripts()[detail])
            return language._replace(region=regions.get(detail, detail) or language.region)
    return None


def is_language(label: str) -> bool:
    language = parse_label(label)
    return language is not None and localedata.exists(language.modern_base)


def language_name(label: str, speaker: str = "en") -> str:
    """A language's name in the `speaker` language, such as Brazilian Portuguese or Serbian (Latin)."""
    language, locale = parse_label(label), _locale(base_language(speaker))
    if language is None or not {language.modern_base, language.group} & locale.languages.keys():
        raise ValueError(f"'{label}' is not a known language. Give a code such as de or pt-BR.")
    base = language.modern_base if language.modern_base in locale.languages else language.group
    script, region = language.likely_script.title(), language.region.upper()
    is_usual_script = language.likely_script == Language(base).likely_script
    if not is_usual_script or (f"{base}_{script}" in locale.languages and (language.script or region)):
        subtag, detail = script, locale.scripts.get(script)
    else:
        subtag, detail = region, locale.territories.get(region)
    name = locale.languages[base]
    return locale.languages.get(f"{base}_{subtag}") or (f"{name} ({detail})" if detail else name)


def sample_text(label: str) -> str:
    """The same text in any language, to compare sizes by: the names of the world's regions."""
    language = parse_label(label) or Language("en")
    code = f"{language.modern_base}_{language.likely_script.title()}"
    names = _locale(code if localedata.exists(code) else language.modern_base).territories
    return ", ".join(names.get(region, name) for region, name in _locale("en").territories.items())


def find_language(
    wanted: str, labels: Iterable[str], *, any_region: bool = False, speaker: str = "en"
) -> str | None:
    """The label that means `wanted`: en finds EN-US, but pt-BR finds pt-PT only with `any_region`.

    A label may be a name in English, in the language itself or in the `speaker` language.
    """
    fits = {label: fit for label in labels if (fit := _fit(wanted, label, any_region, speaker))}
    best = [label for label, fit in fits.items() if fit == max(fits.values())]
    if len(best) > 1:
        raise ValueError(f"The language '{wanted}' could mean {' or '.join(best)}. Name one of them.")
    return best[0] if best else None


def same_language(first: str, second: str) -> bool:
    return find_language(first, [second]) is not None


def may_overlap(first: str, second: str) -> bool:
    """Whether text in one language may be in the other, as Croatian is in Serbo-Croatian."""
    ours, theirs = parse_label(first), parse_label(second)
    if not (ours and theirs and is_language(first) and is_language(second)):
        return True
    macros = [MACROLANGUAGES.get(language.modern_base) for language in (theirs, ours)]
    return ours.is_like(theirs) or ours.base == macros[0] or theirs.base == macros[1]


@lru_cache(_MAX_LABELS_KEPT)
def _fit(wanted: str, label: str, any_region: bool, speaker: str) -> tuple[bool, ...] | None:
    """How well `label` serves for `wanted`, if it does. A closer label has a greater fit."""
    if wanted.casefold() == label.strip().casefold():
        return (True,) * 5
    ours = parse_label(wanted)
    theirs = ours and (parse_label(label, ours.base) or parse_label(label, base_language(speaker)))
    if not ours or not theirs or not ours.is_like(theirs):
        return None
    same_base, same_script = (
        ours.modern_base == theirs.modern_base,
        ours.likely_script == theirs.likely_script,
    )
    if not same_script and all(language.script or language.region for language in (ours, theirs)):
        return None
    if ours.region and theirs.region and ours.region != theirs.region and not any_region:
        return None
    return False, same_base, same_script, ours.region == theirs.region, ours.variant == theirs.variant


@lru_cache(_MAX_LABELS_KEPT)
def _modern(code: str) -> langcodes.Language:
    return langcodes.get(code).prefer_macrolanguage()


@cache
def _group(base: str) -> str:
    macro = MACROLANGUAGES.get(base)
    # CLDR has names for the members that count as languages of their own, such as Cantonese.
    is_same = macro and (base not in _locale("en").languages or langcodes.tag_distance(base, macro) <= 1)
    return macro if macro and is_same else base


def _is_variant(base: str, modifier: str) -> bool:
    """Whether a POSIX modifier is a variant, as valencia is and euro is not."""
    return len(modifier) > 4 and langcodes.tag_is_valid(f"{base}-{modifier}")


def _locale(speaker: str) -> Locale:
    return Locale(speaker if localedata.exists(speaker) else "en")


@cache
def _scripts() -> dict[str, str]:
    return {name.casefold(): code.lower() for code, name in _locale("en").scripts.items()}


@cache
def _names(speaker: str) -> tuple[dict[str, str], dict[str, str]]:
    """Languages and regions by their names in the `speaker` language."""
    locale = _locale(speaker)
    return (
        {name.casefold(): code for code, name in locale.languages.items()},
        {name.casefold(): code.lower() for code, name in locale.territories.items()},
    )
