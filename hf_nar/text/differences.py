"""Where a text differs in its words from a similar one."""

import re
from collections.abc import Iterable
from functools import cached_property
from typing import NamedTuple

from rapidfuzz.distance import Indel

from .markup import Span, find_markup, replace_spans
from .words import LETTERS

_STEM_LETTERS = 5
_MIN_LETTERS = 4
_MAX_LABEL_WORDS = 4


class Difference(NamedTuple):
    """A place where two texts have different words."""

    ours: Span  # either side may be empty
    theirs: str

    @property
    def is_last_letter(self) -> bool:
        """Whether one side is a word, and the other the same with one more letter, as in a plural."""
        shorter, longer = sorted((self.ours.text, self.theirs), key=len)
        return len(shorter) >= _MIN_LETTERS and longer[:-1] == shorter


class Wording:
    """A text's words. Markup, numbers, punctuation and letter case are not part of it."""

    def __init__(self, text: str) -> None:
        self.text = text
        self._blanked = replace_spans(text, [(span, " " * len(span.text)) for span in find_markup(text)])
        self.words = [word.casefold() for word in LETTERS.findall(self._blanked)]

    @cached_property
    def vocabulary(self) -> set[str]:
        return set(self.words)

    @cached_property
    def stems(self) -> set[str]:
        """The starts of its words, but for the short Latin ones, which are mostly grammar."""
        return {
            word[:_STEM_LETTERS] for word in self.words if len(word) >= _MIN_LETTERS or not word.isascii()
        }

    def overlap(self, other: "Wording") -> float:
        """The share of both texts' words that they have in common, in order."""
        return Indel.normalized_similarity(self.words, other.words)

    def label_overlap(self, other: "Wording") -> float:
        """The overlap of two labels, in which one plural would else outweigh all that they share."""
        if max(len(self.words), len(other.words)) > _MAX_LABEL_WORDS:
            return 0.0
        return Indel.normalized_similarity(
            *([word[:_MIN_LETTERS] for word in one.words] for one in (self, other))
        )

    def differences(self, other: "Wording") -> list[Difference]:
        found, start, their_start = [], 0, 0
        for end, their_end, size in Indel.editops(self.words, other.words).as_matching_blocks():
            if (start, their_start) != (end, their_end):
                found.append(Difference(self.span(start, end), other.span(their_start, their_end).text))
            start, their_start = end + size, their_end + size
        return found

    def reverted(self, differences: Iterable[Difference]) -> str:
        """The text with the other's words in these places."""
        padded = [(ours, theirs if ours.text else f" {theirs} ") for ours, theirs in differences]
        return re.sub(r" +([.,;:!?]*(?: |$))", r"\1", replace_spans(self.text, padded)).strip()

    def span(self, start: int, end: int) -> Span:
        """Where the words from `start` to `end` stand or, if there are none, would stand."""
        found = list(LETTERS.finditer(self._blanked))
        if start < end:
            left, right = found[start].start(), found[end - 1].end()
        else:
            left = right = found[start - 1].end() if start else 0
        return Span("words", left, right, self.text[left:right])
