"""The plural categories of a target language, and which of the source's forms each is translated from."""

from collections import defaultdict
from collections.abc import Mapping
from functools import cache

from babel import Locale, localedata

from ...text.languages import base_language
from ...text.markup import find_markup
from ..language_tags import language_tag

CATEGORIES = ("zero", "one", "two", "few", "many", "other")
_SAMPLE_COUNTS = (*range(200), 1_000_000)


class Plurals:
    """The plural rules of a language. One that babel does not know keeps the source's forms."""

    def __init__(self, language: str | None) -> None:
        self._language = language and language_tag(language)
        self.borrowed: set[str] = set()  # the categories that were given the wording of "other"

    def models(self, forms: Mapping[str, str], is_ordinal: bool) -> dict[str, str]:
        """The label of each needed category's source. `forms` are by category or by exact count."""
        counts = _counts(self._language, is_ordinal)
        if not counts:
            return {label: label for label in forms if label in CATEGORIES}
        models = {}
        for category, served in counts.items():
            left = [count for count in served if not {str(count), f"={count}"} & forms.keys()]
            if category == "other" or (category in forms and _suits(forms[category], forms["other"], left)):
                models[category] = category
            elif left or not served:
                models[category] = "other"
                self.borrowed.add(category)
        return models


def _suits(form: str, other: str, counts: list[int]) -> bool:
    """Whether a form's wording can serve all of `counts`.

    A form that spells its number out, as "One file" does, cannot also serve 21.
    """
    return len(counts) <= 1 or len(find_markup(form)) >= len(find_markup(other))


@cache
def _counts(language: str | None, is_ordinal: bool) -> dict[str, list[int]]:
    """Some whole numbers of each category."""
    names = [language.replace("-", "_"), base_language(language)] if language else []
    name = next(filter(localedata.exists, names), None)
    if name is None:
        return {}
    locale = Locale.parse(name)
    rule = locale.ordinal_form if is_ordinal else locale.plural_form
    counts = defaultdict(list)
    for count in _SAMPLE_COUNTS:
        counts[rule(count)].append(count)
    return {category: counts[category] for category in CATEGORIES if category in {*rule.tags, "other"}}
