"""Another form of a piece, for a model that failed on the first or would."""

import re
from collections.abc import Callable, Collection, Sequence
from itertools import pairwise

from .code import find_code
from .flags import Kind
from .markup import Span, find_markup
from .masking import Masked
from .sentences import sentence_ends
from .words import LETTERS

_CLAUSE_END = re.compile(r"[;:]\s+|[；：]")
_SMALL_SENTENCE = re.compile(r"[^\W\d_]+,? .*\w[.!?]")
_MIN_SHOUTED_WORD = 6  # a shorter one is apt to be an acronym
_MIN_TITLE_WORDS = 3
_MAX_ITEM_WORDS = 3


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

    def __init__(self, text: str, has_stop: bool = True) -> None:
        self._shouts, self._is_open = is_shouted(text), text[-1].isalnum()
        self._lost_stop = not has_stop and text.endswith(".") and text[-2:-1].isalnum()
        self._first_word = text.partition(" ")[0]
        if self._shouts:
            text = _outside_markup(text, str.lower)
        elif _is_title(text):
            text = " ".join(word.lower() if word[1:].islower() else word for word in text.split(" "))
        super().__init__(
            text[0].upper() + text[1 : len(text) - self._lost_stop] + "." * (self._is_open and has_stop)
        )

    def restore(self, translation: str) -> str:
        translation = re.sub(r"[.。]$", "", translation) if self._is_open else translation
        translation += "." * (self._lost_stop and translation[-1:] not in ".!?。")
        if translation.partition(" ")[0] == self._first_word.capitalize():  # a name, such as a command's
            translation = self._first_word + translation[len(self._first_word.capitalize()) :]
        return _outside_markup(translation, str.upper) if self._shouts else translation


class AsItem(Rewording):
    """A few words as an item of a numbered list, which a model does not build into a sentence."""

    def __init__(self, text: str) -> None:
        self._shouts = is_shouted(text)
        self.parts = [f"1. {AsSentence(text, has_stop=False).parts[0]}"]

    def restore(self, translation: str) -> str:
        translation = re.sub(r"^\s*1\b[.)、．]?\s*|[.。]$", "", translation)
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


class WithoutCode(Rewording):
    """A piece with masks for its options, paths and names."""

    def __init__(self, text: str) -> None:
        self._masked = Masked(text, [text], code=find_code(text))
        super().__init__(self._masked.text)

    def restore(self, translation: str) -> str:
        return self._masked.unmask(translation)


class QuoteApart(Rewording):
    """A piece with a mask for a quoted sentence, and that sentence. A model takes a quotation for a name."""

    def __init__(self, text: str, quote: Span) -> None:
        self._masked, self._quote = Masked(text, [text], code=[quote]), quote.text
        self.parts = [self._masked.text, quote.text]

    def join(self, translations: Sequence[str], known: Sequence[str]) -> str:
        frame, quote = translations
        quote = quote.removesuffix("." * self._quote[-1].isalpha())
        return self._masked.unmask(frame).replace(self._quote, quote)


def first_form(text: str, closest: str, has_matches: bool) -> Rewording:
    """The form in which a piece is first tried. `closest` is the source of a close entry, if it has one."""
    if is_shouted(text) and set(LETTERS.findall(text)).isdisjoint(LETTERS.findall(closest)):
        return AsSentence(text, has_stop=not closest or text[-1] == ".")
    is_small = not has_matches and text[0].islower() and _SMALL_SENTENCE.fullmatch(text)
    return AsSentence(text) if is_small else Rewording(text)


def second_form(text: str, first: Rewording, faults: Collection[Kind]) -> Rewording | None:
    """A form other than the `first`, for a piece whose translation had these faults."""
    if Kind.ADDITION in faults and text[-1].isalnum() and len(text.split()) <= _MAX_ITEM_WORDS:
        return AsItem(text)
    forms = [AsSentence(text), AsSentence(text, has_stop=Kind.UNTRANSLATED not in faults)]
    return next((form for form in forms if form.parts != first.parts), None)


def is_shouted(text: str) -> bool:
    """Whether a text has several words or a long one, all in capitals."""
    words = [word for word in re.split(r"[,.:!]* |[.:!]+$", text) if word.isalpha() and word.isupper()]
    is_long = len(words) > 1 or len("".join(words)) >= _MIN_SHOUTED_WORD
    return is_long and _outside_markup(text, str.upper) == text


def _is_title(text: str) -> bool:
    """Whether each word has a capital, but for the short ones."""
    words = [word for word in text.split() if word.isalpha() and len(word) > 3]
    return len(words) >= _MIN_TITLE_WORDS and all(word[0].isupper() for word in words)


def _outside_markup(text: str, change: Callable[[str], str]) -> str:
    changed, position = "", 0
    for span in find_markup(text):
        changed, position = changed + change(text[position : span.start]) + span.text, span.end
    return changed + change(text[position:])
