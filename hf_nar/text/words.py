"""The words by which texts are compared."""

import re

import regex
from rapidfuzz.distance import Levenshtein

from .entries import canonical

_UNSPACED_SCRIPTS = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff"
_WORD = re.compile(rf"[^\W_{_UNSPACED_SCRIPTS}]+|\S")
# A word without digits, or one letter of a script that has no spaces. `re` has no class of vowel signs.
_SPACED_LETTER = rf"[[\p{{L}}\p{{M}}]--[{_UNSPACED_SCRIPTS}]]"
LETTERS = regex.compile(rf"(?V1)(?=\p{{L}}){_SPACED_LETTER}+(?:['’]{_SPACED_LETTER}+)?|\p{{L}}\p{{M}}*")
# The same with digits, and with the signs that tell C++ and C# from C.
TERM_WORD = regex.compile(rf"(?V1)[{_SPACED_LETTER}\p{{N}}\u00ad]+(?:[+#]+(?!\w))?|\p{{L}}\p{{M}}*")


def words(text: str) -> list[str]:
    return _WORD.findall(canonical(text).casefold())


def match_rate(first: str, second: str) -> float:
    """Word-level edit similarity, which is what translators' tools call a match percentage."""
    return Levenshtein.normalized_similarity(words(first), words(second))
