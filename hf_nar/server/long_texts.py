"""Cutting a text that is longer than a batch, so that other requests get a turn in between."""

from collections.abc import Sequence
from itertools import accumulate, pairwise

from ..pipeline.translation import Translation
from ..text.markup import find_markup, replace_spans, split_wrapping_tags, tag_partners
from ..text.sentences import split_sentences


def cut(text: str, language: str, max_characters: int) -> list[str]:
    """Parts that join back into `text`. They end with a line or a sentence, and never inside an element."""
    before, core, after = split_wrapping_tags(text)
    ends, start = [], 0
    for end, following in pairwise([*_breaks(core, language), len(core)]):
        if following - start > max_characters:
            ends.append(start := end)
    parts = (core[start:end] for start, end in pairwise([0, *ends, len(core)]))
    return [part for part in (before, *parts, after) if part]


def join(parts: Sequence[str], translations: Sequence[Translation]) -> Translation:
    """The translation of a text from those of its parts."""
    if len(translations) == 1:
        return translations[0]
    matched = sum(len(part) * one.match for part, one in zip(parts, translations, strict=True))
    return Translation(
        text="".join(one.text for one in translations),
        flags=[flag for one in translations for flag in one.flags],
        matches=[match for one in translations for match in one.matches],
        match=matched // sum(map(len, parts)),
        terms=[term for one in translations for term in one.terms],
    )


def _breaks(text: str, language: str) -> list[int]:
    spans = find_markup(text)
    tags = [span for span in spans if span.kind == "tag"]
    depths = [0] * (len(text) + 1)
    for opening, closing in tag_partners([tag.text for tag in tags]).items():
        depths[tags[opening].start + 1] += 1
        depths[tags[closing].end] -= 1
    depths = list(accumulate(depths))
    outline = replace_spans(text, [(span, "\ue000" * len(span.text)) for span in spans])
    sentences = (one for line in outline.splitlines(keepends=True) for one in split_sentences(line, language))
    return [end for end in accumulate(map(len, sentences)) if not depths[end] and end < len(text)]
