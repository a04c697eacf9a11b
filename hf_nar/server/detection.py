"""Telling which of a few languages a text is in."""

from collections.abc import Collection
from functools import cache

from py3langid.langid import MODEL_FILE, LanguageIdentifier

from ..text.languages import base_language

_MAX_CHARACTERS_READ = 1_000


def rank_languages(text: str, languages: Collection[str]) -> list[tuple[str, float]]:
    """Each of `languages` with its probability among them, the likeliest first."""
    if len(languages) == 1:
        return [(language, 1.0) for language in languages]
    known = dict(_identifier().rank(text[:_MAX_CHARACTERS_READ]))
    weights = {language: float(known.get(base_language(language), 0)) for language in languages}
    total = sum(weights.values()) or 1
    return sorted(
        ((language, weight / total) for language, weight in weights.items()), key=lambda one: -one[1]
    )


@cache
def _identifier() -> LanguageIdentifier:
    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)
