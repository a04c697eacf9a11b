"""The words and the alignment by which OPUS-CAT's plug-ins place tags."""

import re
from difflib import SequenceMatcher
from typing import Any

import numpy as np

_WORD = re.compile(r"\s*+(?:\w+|\S)(?:\s+\Z)?")
_MAX_WORDS_COMPARED = 200


def alignment_fields(source: str, translation: str) -> dict[str, Any]:
    """An estimate: words that both sides have are linked, and those between them by their position."""
    sources, targets = _words(source), _words(translation)
    links = list(enumerate(_places(sources, targets)))
    backward: dict[int, list[int]] = {}
    for source_place, target_place in links:
        backward.setdefault(target_place, []).append(source_place)
    return {
        "SegmentedSourceSentence": sources,
        "SegmentedTranslation": targets,
        "SegmentedAlignmentSourceToTarget": {first: [second] for first, second in links},
        "SegmentedAlignmentTargetToSource": backward,
        "AlignmentString": " ".join(f"{first}-{second}" for first, second in links),
        "RawTranslation": " ".join(targets),
        "Segmentation": 1,  # as SentencePiece writes it
    }


def _words(text: str) -> list[str]:
    return [word.replace(" ", "▁") for word in _WORD.findall(f" {text}")] if text.strip() else []


def _places(sources: list[str], targets: list[str]) -> list[int]:
    if not (sources and targets):
        return []
    ours, theirs = ([word.strip("▁") for word in side[:_MAX_WORDS_COMPARED]] for side in (sources, targets))
    blocks = SequenceMatcher(None, ours, theirs, autojunk=False).get_matching_blocks()
    anchors = {0: 0, len(sources): len(targets)}
    anchors |= {first + step: second + step for first, second, size in blocks for step in range(size)}
    linked = sorted(anchors)
    places = np.interp(range(len(sources)), linked, [anchors[place] for place in linked])
    return np.minimum(places.round(), len(targets) - 1).astype(int).tolist()
