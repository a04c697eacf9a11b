"""Another form of a piece, for a model that failed on the first."""

import re
from collections.abc import Callable, Sequence
from itertools import pairwise

from .markup import find_markup
from .sentences import sentence_ends
from .words import LETTERS

_CLAUSE_END = re.compile(r"[;:]\s+|[；：]")


class Rewording:
    """A piece as it is. The subclasses change it, and change its translation back."""

    def __init__(self, text: str) -> None:
        self.parts = [text]  # each is translated alone

    def join(self, translations: Sequence[str], known: Sequence[str]) -> str:
        """The parts' translations as one. `known` are other texts in their language."""
        return " ".join(translations)

    def restore(self, translation: str) -> str:
        return translation


class AsSentence(Rewording):
    """A piece reworded as an ordinary sentence.

    Models learnt from sentences. Given a lone word or a line of capitals, they invent or copy.
    """

    def __init__(self, text: str) -> None:
        self._shouts, self._is_open = is_shouted(text), text[-1].isalnum()
        text = _outside_markup(text, str.lower) if self._shouts else text
        super().__init__(text[0].upper() + text[1:] + "." * self._is_open)

    def restore(self, translation: str) -> str:
        translation = re.sub(r"[.。]$", "", translation) if self._is_open else translation
        return _outside_markup(translation, str.upper) if self._shouts else translation


class InParts(Rewording):
    """A piece cut into its sentences, or else in two at a colon or a semicolon.

    A model drops whole sentences and clauses, which it translates when each stands alone. A cut at a comma
    would leave fragments, which it completes with inventions.
    """

    def __init__(self, text: str) -> None:
        ends = [found.end() for found in _CLAUSE_END.finditer(text)]
        ends = [end for end in ends if LETTERS.search(text[:end]) and LETTERS.search(text[end:])]
        cuts = sentence_ends(text) or sorted(ends, key=lambda end: abs(2 * end - len(text)))[:1]
        self.parts = [text[start:end].strip() for start, end in pairwise([0, *cuts, len(text)])]

    def join(self, translations: Sequence[str], known: Sequence[str]) -> str:
        if len(self.parts) != 2 or self.parts[0][-1] not in ";:":
            return super().join(translations, known)
        # The model writes each clause as a sentence of its own.
        first, second = translations
        word = second.partition(" ")[0]
        if self.parts[1][0].islower() and any(word.lower() in text.split() for text in known):
            second = second.replace(word, word.lower(), 1)
        return f"{first.rstrip('.,;:')}{self.parts[0][-1]} {second}"


def is_shouted(text: str) -> bool:
    """Whether a text has several words, all in capitals."""
    return (
        _outside_markup(text, str.upper) == text
        and sum(word.isalpha() and word.isupper() for word in text.split()) > 1
    )


def _outside_markup(text: str, change: Callable[[str], str]) -> str:
    changed, position = "", 0
    for span in find_markup(text):
        changed, position = changed + change(text[position : span.start]) + span.text, span.end
    return changed + change(text[position:])
