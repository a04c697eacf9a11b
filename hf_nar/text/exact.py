"""Checking a translator's own target, which is never changed."""

import re
from collections import Counter

from .entries import Entry
from .flags import Flag, Kind
from .markup import find_markup
from .masking import Masked
from .repair import Requirements

_PLACEHOLDERS = ("named", "variable", "sequential", "numbered")
_MAX_NUMBER_IN_WORDS = 12


def check_exact_match(entry: Entry, languages: tuple[str, str]) -> list[Flag]:
    entry_id, source, target = entry.id, entry.source, entry.target
    lacking = _placeholders(source) - _placeholders(target)
    surplus = _placeholders(target) - _placeholders(source)
    if any(map(str.isdigit, source + target)):
        # With itself as the example, none of its markup is masked.
        unmet = Requirements(Masked(source, [source]), *languages).unmet(target)
        missing, extra = ([span.text for span in spans if span.kind in ("number", "unit")] for spans in unmet)
        if (missing and extra) or not all(
            text.isdecimal() and int(text[:9]) <= _MAX_NUMBER_IN_WORDS for text in missing + extra
        ):
            lacking.update(missing)
            surplus.update(extra)
    faults = [
        f"{verb} {', '.join(texts)}" for verb, texts in (("lacks", lacking), ("adds", surplus)) if texts
    ]
    return (
        [Flag(Kind.EXACT_MATCH, f"the target of entry {entry_id} {' and '.join(faults)}")] if faults else []
    )


def _placeholders(text: str) -> Counter[str]:
    """Count a text's placeholders, without their numbers.

    A translator may number printf's placeholders to reorder them, and an entity or %% is only text.
    """
    spans = (span.text for span in find_markup(text) if span.kind in _PLACEHOLDERS)
    return Counter(re.sub(r"^%\d+\$", "%", span) for span in spans if span[0] != "&" and span != "%%")
