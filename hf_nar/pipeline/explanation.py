"""Why a segment came out as it did."""

import re
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import jinja2

from ..text.terms import Glossary
from ..text.words import words
from .setup import Setup
from .translation import EXACT, Translation, match_percent

_WORD = re.compile(r"[^\W_]+")


def explain(
    setup: Setup, sources: Sequence[str], translations: list[list[Translation]], **options: Any
) -> list[list[dict[str, Any]]]:
    """The facts about each translation. The sources are translated again without a memory or a glossary."""
    unaided = translations
    if setup.store is not None or setup.glossary:
        unaided = setup.without_memory().with_glossary(None).translate(sources, **options)
    return [
        [_facts(source, translation, alone[0].text, setup.glossary) for translation in ranked]
        for source, ranked, alone in zip(sources, translations, unaided, strict=True)
    ]


def _facts(
    source: str, translation: Translation, model_alone: str, glossary: Glossary | None
) -> dict[str, Any]:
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
        **({"terms": _terms(glossary, source, translation)} if glossary else {}),
        "flags": [flag.message for flag in translation.flags],
        "warnings": translation.warnings,
    }


def _terms(glossary: Glossary, source: str, translation: Translation) -> list[dict[str, Any]]:
    sightings = glossary.find(source)
    return [
        {
            "source": term.source,
            "target": term.targets[0],
            "source_spans": [(start, end) for one, start, end in sightings if one == term],
            "target_spans": glossary.places(term.targets, translation.text),
        }
        for term in dict.fromkeys(one.term for one in sightings)
        if term.targets
    ]


def _runs(text: str, **marks: Sequence[Sequence[int]]) -> list[tuple[str, list[str]]]:
    """A text cut at the edges of its marked spans, each run with the names of its marks."""
    edges = sorted({0, len(text), *(edge for spans in marks.values() for span in spans for edge in span)})
    return [
        (text[start:end], [name for name, spans in marks.items() if any(a <= start < b for a, b in spans)])
        for start, end in pairwise(edges)
    ]


def _marked(result: dict[str, Any]) -> dict[str, Any]:
    in_source, in_output = (
        [span for term in result.get("terms", ()) for span in term[side]]
        for side in ("source_spans", "target_spans")
    )
    supplied = [(word["start"], word["end"]) for word in result["memory_words"]]
    return {
        "source_runs": _runs(result["source_text"], term=in_source),
        "output_runs": _runs(result["translation_text"], term=in_output, memory=supplied),
    }


def explanation_page(results: Sequence[dict[str, Any]], model_name: str) -> str:
    """One self-contained page from the pipeline's results under `explain=True`."""
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, ""), autoescape=True, trim_blocks=True, lstrip_blocks=True
    )
    segments = [
        result | _marked(result) | {"number": number}
        for number, result in enumerate(results, 1)
        if result["source_text"].strip()
    ]
    return environment.get_template("page.html").render(segments=segments, model_name=model_name)
