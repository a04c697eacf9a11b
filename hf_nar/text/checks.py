"""Faults that show in a translation's shape, in any pair of languages."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence
from difflib import SequenceMatcher

from .flags import Flag, Kind
from .markup import Span, find_markup, without_spans
from .sentences import sentence_ends
from .words import words

# Each bound on a translation's size is a share of its source's, and an allowance for short texts.
_MIN_SIZE = 0.5, -5
_MIN_USUAL_SIZE = 0.75, -5
_MAX_SIZE = 1.8, 18
_MAX_SIZE_IN_MORE_SENTENCES = 1.5, 10
_MAX_GROWTH = 1.2
_LETTERS_IN_WIDE_CHARACTER = 3
_WORD_LOOP = re.compile(r"(?<!\S)((?:\S+ ){1,8}?)\1+")
_LETTER_LOOP = re.compile(r"((?:[^\W\d_]|-){1,20}?)\1{4,}")
_QUOTED = re.compile(r"""(?<!\w)["'`„“‘«»][^"'`„“”‘’«»]*["'“”’«»](?!\w)""")
# Unlike a command or a title, it has a capital at its start and none after it.
_QUOTED_SENTENCE = re.compile(
    r"""(?<=["“„‘«'])(?<!\w')(?:[A-Z][a-z']*),?(?: (?:[a-z']+|I),?){3,}[.!?]?(?=["”“’»'])"""
)
_MIN_UNTRANSLATED_WORDS = 3
_MIN_WORDS_OF_SENTENCE = 4  # a copy of fewer may be a name
_MIN_WORDS_BESIDE_OPTIONS = 6
_MAX_LABEL_WORDS = 2
_WORDS_SHOWN = 5

OMITTED = Flag(Kind.OMISSION, "the translation is much shorter than its source and may be incomplete")


def check(source: str, translation: str, examples: Sequence[str] = ()) -> list[Flag]:
    """Find a translation's faults. `examples` are translations by people, whose habits are none."""
    flags = _loop(source, translation) or _wrong_size(source, translation)
    return flags + _untranslated(source, translation, examples)


def untranslated_quote(source: str, translation: str) -> Span | None:
    """The first quoted sentence that a translation has as it was."""
    quotes = (Span("quote", *found.span(), found[0]) for found in _QUOTED_SENTENCE.finditer(source))
    return next((quote for quote in quotes if quote.text.rstrip(".!?") in translation), None)


def _is_too_short(source: str, translation: str) -> bool:
    return _size(translation) < _bound(source, *_MIN_SIZE) or not translation


def may_omit(source: str, translation: str) -> bool:
    """Whether to try another way too. Some languages are terse, so size alone proves little."""
    return _added_sentences(source, translation) < 0 or _size(translation) < _bound(source, *_MIN_USUAL_SIZE)


def omits(source: str, translation: str, whole: str) -> bool:
    """Whether a doubtful translation is clearly shorter than another, which is taken to be whole."""
    return may_omit(source, translation) and _size(whole) > _MAX_GROWTH * _size(translation)


def _size(text: str) -> int:
    """The size of a text in letters and digits."""
    counted = [character for character in text if unicodedata.category(character)[0] in "LMN"]
    return len(counted) + _count_wide(text) * (_LETTERS_IN_WIDE_CHARACTER - 1)


def _count_wide(text: str) -> int:
    return sum(character.isalpha() and unicodedata.east_asian_width(character) == "W" for character in text)


def _count_words(unspaced: str) -> int:
    """About how many ordinary words a run of characters holds: two wide characters make one."""
    is_word = len(unspaced) > 2 and all(unicodedata.category(character)[0] in "LM" for character in unspaced)
    return _count_wide(unspaced) // 2 or is_word


def _bound(source: str, share: float, allowance: int) -> float:
    return share * _size(source) + allowance


def _added_sentences(source: str, translation: str) -> int:
    return len(sentence_ends(translation)) - len(sentence_ends(source))


def _wrong_size(source: str, translation: str) -> list[Flag]:
    if _is_too_short(source, translation):
        return [OMITTED]
    limit = _MAX_SIZE_IN_MORE_SENTENCES if _added_sentences(source, translation) > 0 else _MAX_SIZE
    if _size(translation) > _bound(source, *limit) or _is_label_made_sentence(source, translation):
        return [Flag(Kind.ADDITION, "the translation is much longer than its source and may be invented")]
    return []


def _is_label_made_sentence(source: str, translation: str) -> bool:
    count = len(source.split())
    is_label = count <= _MAX_LABEL_WORDS and source[-1:].isalpha() and not _count_wide(source)
    return is_label and translation.endswith(".") and len(translation.split()) >= 2 * count + 2


def _loop(source: str, translation: str) -> list[Flag]:
    """Flag a translation that goes round in a loop.

    A source that repeats itself may have a translation that does.
    """
    allowed = max(Counter(filter(str.isalpha, words(source))).values(), default=1)
    runs = _WORD_LOOP.finditer(" ".join(translation.split()) + " ")
    # One word may stand twice in any language, as in "die die".
    repeated = [
        run[1].strip() for run in runs if len(run[0]) > (allowed + (run[1].count(" ") == 1)) * len(run[1])
    ]
    repeated += [] if _LETTER_LOOP.search(source) else _LETTER_LOOP.findall(translation)
    with_letters = [
        text for text in repeated if any(map(str.isalpha, without_spans(text, find_markup(text))))
    ]
    return [Flag(Kind.LOOP, f"the translation repeats {text!r} again and again") for text in with_letters[:1]]


def _untranslated(source: str, translation: str, examples: Sequence[str]) -> list[Flag]:
    """Flag words that were left as in the source.

    Names have capitals, and commands are quoted or come with options, so those may stay.
    """
    ours, theirs = _bare_words(source), _bare_words(translation)
    if (quote := untranslated_quote(source, translation)) and not any(quote.text in one for one in examples):
        return [_still_untranslated(quote.text.split())]
    shouts = source.isupper()
    counts = [
        _count_words(word) if word == word.lower() or shouts or (place == 0 and word.istitle()) else 0
        for place, word in enumerate(ours)
    ]
    for start, _, size in SequenceMatcher(None, ours, theirs, autojunk=False).get_matching_blocks():
        copied = ours[start : start + size]
        plain = sum(counts[start : start + size])
        is_phrase = size > 1 and plain > (shouts or copied[0].istitle()) and all(map(str.isalpha, copied))
        is_sentence = plain > 0 and sum(map(str.isalpha, copied)) >= _MIN_WORDS_OF_SENTENCE + (plain == 1)
        is_whole = size == len(ours) and (is_phrase or is_sentence)
        # A sentence may name options too, but it has more words than a command.
        signs = ("[", "<", "|") if plain >= _MIN_WORDS_BESIDE_OPTIONS else ("-", "[", "<", "|")
        is_command = any(word.startswith(signs) for word in ours[start : start + size + 1])
        if (plain >= _MIN_UNTRANSLATED_WORDS or is_whole) and not is_command:
            text = " ".join(word for word in copied if word != "0")
            if not any(text in example for example in examples):
                return [_still_untranslated(copied)]
    return []


def _still_untranslated(copied: list[str]) -> Flag:
    shown = " ".join([word for word in copied if any(map(str.isalpha, word))][:_WORDS_SHOWN])
    return Flag(Kind.UNTRANSLATED, f"the text with {shown!r} is still in the source language")


def _bare_words(text: str) -> list[str]:
    """A text's words without their final punctuation. Markup and quotations each count as the word 0."""
    return [
        word.rstrip(".,:;!?")
        for word in _QUOTED.sub("0", without_spans(text, find_markup(text), "0")).split()
    ]
