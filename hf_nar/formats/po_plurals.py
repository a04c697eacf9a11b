"""A catalog's numbered plural forms: which numbers select each, and what each is translated from."""

import gettext
import re
from collections import Counter

from babel.messages.plurals import get_plural

from ..text.messages.plurals import MILLION, SAMPLE_COUNTS, Plurals, locale_name, suits, with_count

DEFAULT_RULE = "nplurals=2; plural=(n != 1);"  # what gettext assumes


class PluralForms:
    """The forms of a Plural-Forms rule, in a language."""

    def __init__(self, rule: str, language: str | None) -> None:
        self.rule = rule
        self.counts = counts_by_form(rule) or counts_by_form(DEFAULT_RULE)
        by_category = Plurals(language).counts() or Plurals("en").counts()
        category_of = {count: name for name, counts in by_category.items() for count in counts}
        names: dict[int, str] = {}
        for form, counts in sorted(enumerate(self.counts), key=lambda pair: -len(pair[1])):
            usual = Counter(map(category_of.get, counts)).most_common(1)
            name = (usual[0][0] if usual else None) or "other"
            # A rule may be finer than CLDR's, as Serbian's is with a form for 1 alone.
            names[form] = f"={counts[0] if counts else ''}" if name in names.values() else name
        self.categories = [names[form] for form in range(len(self.counts))]

    def is_singular(self, form: int) -> bool:
        return 1 in self.counts[form] and len(self.counts) > 1

    def source(self, form: int, singular: str, plural: str) -> str:
        """The wording that suits all the numbers of a form."""
        if not self.is_singular(form):
            return plural
        return singular if suits(singular, plural, self.counts[form]) else with_count(singular, plural)


def counts_by_form(rule: str) -> list[list[int]]:
    """Some numbers that select each form, or nothing if the rule is not valid, as a template's is not."""
    size, formula = re.search(r"nplurals\s*=\s*([1-9])\b", rule), re.search(r"\bplural\s*=([^;]+)", rule)
    if not size or not formula:
        return []
    counts: list[list[int]] = [[] for _ in range(int(size[1]))]
    try:
        form_of = gettext.c2py(formula[1].strip())
        for count in SAMPLE_COUNTS:
            counts[form_of(count)].append(count)
    except (ValueError, ZeroDivisionError, IndexError):
        return []
    return counts


def usual_rule(language: str | None) -> str:
    """The rule that a new catalog gets."""
    name = locale_name(language)
    if name is None:
        return DEFAULT_RULE
    # To gettext, pt is Portugal's. And it has no form for millions.
    rule = get_plural("pt_PT" if name == "pt" else name).plural_forms
    counts = counts_by_form(rule)
    if [MILLION] in counts:
        return "nplurals=2; plural=(n > 1);" if 0 in counts[0] else DEFAULT_RULE
    return rule
