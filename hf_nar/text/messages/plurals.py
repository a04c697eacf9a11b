"""The plural categories of a target language, and which of the source's forms each is translated from."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from functools import cache
from itertools import pairwise
from os.path import commonprefix
from typing import NamedTuple

from babel import Locale, localedata

from ..languages import parse_label
from ..markup import find_markup

CATEGORIES = ("zero", "one", "two", "few", "many", "other")
MILLION = 1_000_000  # which has a category of its own in French and its relatives
SAMPLE_COUNTS = (*range(200), MILLION)
_COUNTER = re.compile(r"%(?:\d+\$)?'?[lhjz]*[diu]|\W+(?:count|n|num|number)(?:\)[dis]|\W+)")
_MIN_STEM = 3
_MAX_NUMBER_IN_WORDS = 12


class Model(NamedTuple):
    """What a category is translated from."""

    label: str  # of the source's form that lends its syntax
    wording: str


class Plurals:
    """The plural rules of a language. One that babel does not know keeps the source's forms."""

    def __init__(self, language: str | None) -> None:
        self._language = language

    def counts(self, is_ordinal: bool = False) -> dict[str, list[int]]:
        """Some whole numbers of each category."""
        return _counts(locale_name(self._language), is_ordinal)

    def models(self, forms: Mapping[str, str], is_ordinal: bool) -> dict[str, Model]:
        """The model of each needed category. `forms` are wordings, by category or by exact count."""
        counts, other = self.counts(is_ordinal), forms["other"]
        if not counts:
            return {label: Model(label, wording) for label, wording in forms.items() if label in CATEGORIES}
        singular = next((forms[label] for label in ("one", "=1", "1") if label in forms), other)
        models = {}
        for category, served in counts.items():
            left = [count for count in served if not {str(count), f"={count}"} & forms.keys()]
            if category == "other" or (category in forms and suits(forms[category], other, left)):
                models[category] = Model(category, forms[category])
            elif left or not served:
                is_singular = 1 in served and not is_ordinal
                models[category] = Model("other", with_count(singular, other) if is_singular else other)
        return models

    def is_guess(self, category: str) -> bool:
        """Whether a category may need other grammar than the translation of "other" has."""
        return self.counts().get(category) != [MILLION]

    def example(self, category: str) -> int | None:
        """A number that calls for a category, if the language has more than a singular and a plural."""
        usual = {name: served for name, served in self.counts().items() if served and served != [MILLION]}
        if len(usual) <= 2 or category not in usual:
            return None
        return next((n for n in usual[category] if n > _MAX_NUMBER_IN_WORDS), usual[category][-1])


def suits(form: str, other: str, counts: Sequence[int]) -> bool:
    """Whether a form's wording can serve all of `counts`.

    A form that spells its number out, as "One file" does, cannot also serve 21.
    """
    return len(counts) <= 1 or len(find_markup(form)) >= len(find_markup(other))


def with_count(singular: str, plural: str) -> str:
    """The singular with the plural's number: "%d file" for "One file". Failing that, the plural."""
    wanted, words, plural_words = _markup(plural), singular.split(" "), plural.split(" ")
    if _markup(singular) == wanted:
        return singular
    for place, (count, noun) in enumerate(pairwise(plural_words)):
        if not _markup(count):
            continue
        rest = words[max(len(words) - len(plural_words) + place + 1, 0) :]
        result = [*words[:place], count, *rest]
        fits = len(plural_words) - len(words) in (0, 1) and len(result) == len(plural_words)
        has_noun = fits and len(commonprefix([rest[0].lower(), noun.lower()])) >= _MIN_STEM
        if has_noun and _markup(" ".join(result)) == wanted:
            return " ".join(result)
    return plural


def find_counter(text: str) -> str:
    """The placeholder for a plural's number: the only one that is an integer, or named like a count."""
    counters = [span.text for span in find_markup(text) if _COUNTER.fullmatch(span.text)]
    return counters[0] if len(counters) == 1 else ""


def locale_name(language: str | None) -> str | None:
    """babel's name for a language, if it has one."""
    parsed = parse_label(language) if language else None
    if parsed is None:
        return None
    names = (f"{parsed.modern_base}_{parsed.region.upper()}", parsed.modern_base, parsed.group)
    return next(filter(localedata.exists, names), None)


def _markup(text: str) -> Counter[str]:
    return Counter(span.text for span in find_markup(text))


@cache
def _counts(name: str | None, is_ordinal: bool) -> dict[str, list[int]]:
    if name is None:
        return {}
    locale = Locale.parse(name)
    rule = locale.ordinal_form if is_ordinal else locale.plural_form
    counts = defaultdict(list)
    for count in SAMPLE_COUNTS:
        counts[rule(count)].append(count)
    return {category: counts[category] for category in CATEGORIES if category in {*rule.tags, "other"}}
