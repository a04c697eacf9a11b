"""Why a segment came out as it did."""

import re
from collections.abc import Sequence
from typing import Any

import jinja2

from ..text.words import words
from .setup import Setup
from .translation import EXACT, Translation, match_percent

_WORD = re.compile(r"[^\W_]+")


def explain(
    setup: Setup, sources: Sequence[str], translations: list[list[Translation]], **options: Any
) -> list[list[dict[str, Any]]]:
    """The facts about each translation. With a memory, the sources are translated again without it."""
    unaided = translations if setup.store is None else setup.without_memory().translate(sources, **options)
    return [
        [_facts(source, translation, alone[0].text) for translation in ranked]
        for source, ranked, alone in zip(sources, translations, unaided, strict=True)
    ]


def _facts(source: str, translation: Translation, model_alone: str) -> dict[str, Any]:
    # The memory supplied a word if a matched entry has it and the model alone does not write it.
    percents = {entry: match_percent(piece, entry) for piece, entry in translation.matches}
    offered = {word for entry in percents for word in words(entry.target)}
    supplied = offered if translation.match == EXACT else offered - set(words(model_alone))
    return {
        "translation_text": translation.text,
        "source_text": source,
        "model_text": model_alone,
        "matches": [
            {"id": entry.id, "match": percent, "source": entry.source, "target": entry.target}
            for entry, percent in sorted(percents.items(), key=lambda item: -item[1])
        ],
        "memory_words": [
            {"word": found[0], "start": found.start(), "end": found.end()}
            for found in _WORD.finditer(translation.text)
            if supplied.issuperset(words(found[0]))
        ],
        "flags": [flag.message for flag in translation.flags],
        "warnings": translation.warnings,
    }


def explanation_page(results: Sequence[dict[str, Any]], model_name: str) -> str:
    """One self-contained page from the pipeline's results under `explain=True`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    segments = [
        result | {"number": number}
        for number, result in enumerate(results, 1)
        if result["source_text"].strip()
    ]
    return environment.get_template("page.html").render(segments=segments, model_name=model_name)
