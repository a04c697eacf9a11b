"""Cutting text into pieces that a sentence-level model can translate whole.

Every function returns pieces that join back into its input.
"""

import re
from collections.abc import Callable
from functools import cache
from itertools import pairwise

from .languages import base_language

# U+E000 stands for a tag or a placeholder.
_CLOSERS = "\"'”“’»«)\\]」』\ue000"
_SENTENCE_END = re.compile(
    rf"[.!?…؟।][{_CLOSERS}]*+\s++(?=\S)|[。！？]++[”’)」』]*+\s*+(?=\S)|(?<=\S)\s++(?=[•●▪■◦])"
)
_LAST_WORD = re.compile(r"[\w.]*$")
_FIRST_CHARACTER = re.compile(r"(?:[•●▪■◦►→*–-]\s*)?[\"'„“‘«»(\[¿¡\ue000]*(.)")
# Before a number, a shorter word with a full stop is probably an abbreviation: approx. 5, Fig. 2.
_LONGEST_ABBREVIATION = 6
# From the best place to cut an overlong sentence to the worst.
_WEAKER_BREAKS = [re.compile(pattern) for pattern in (r"[;:]\s+|[；：]", r",\s+|[，、]", r"\s+")]


def split_sentences(text: str, language: str) -> list[str]:
    ends = [end.end() for end in _SENTENCE_END.finditer(text) if _ends_sentence(end, language)]
    return [text[start:end] for start, end in pairwise([0, *ends, len(text)])]


def split_to_fit(text: str, fits: Callable[[str], bool]) -> list[str]:
    """Halve `text` at its strongest breaks until every piece fits."""
    if len(text) < 2 or fits(text):
        return [text]
    cut = middle = len(text) // 2
    for pattern in _WEAKER_BREAKS:
        breaks = [found.end() for found in pattern.finditer(text)]
        if central := [place for place in breaks if abs(place - middle) < 0.4 * len(text)]:
            cut = min(central, key=lambda place: abs(place - middle))
            break
    return split_to_fit(text[:cut], fits) + split_to_fit(text[cut:], fits)


def _ends_sentence(end: re.Match[str], language: str) -> bool:
    if end[0][0] in "。！？" or end[0].isspace():
        return True
    following = _FIRST_CHARACTER.match(end.string, end.end())
    if not following or not following[1].isalnum() or following[1].islower():
        return False
    if end[0][0] != ".":
        return True
    last_word = _LAST_WORD.search(end.string[max(0, end.start() - 30) : end.start()])
    word = last_word[0] if last_word else ""
    if following[1].isdigit() and len(word) <= _LONGEST_ABBREVIATION:
        return False
    is_initial_or_ordinal = (len(word) == 1 and word.isupper()) or (word.isdigit() and len(word) < 3)
    return not (is_initial_or_ordinal or "." in word or word in _abbreviations(base_language(language)))


@cache
def _abbreviations(language: str) -> frozenset[str]:
    from sacremoses.corpus import NonbreakingPrefixes  # slow to import, and single sentences do without it

    return frozenset(word for word in NonbreakingPrefixes().words(language) if "#NUMERIC_ONLY#" not in word)
