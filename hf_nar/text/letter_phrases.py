"""The phrases of a language whose spaces do not mark its words off: any letters that recur together."""

from collections import Counter
from collections.abc import Iterable, Sequence

import regex

from .entries import canonical
from .markup import find_markup, without_spans
from .phrases import MAX_NEIGHBOUR_SHARE, Phrase, Side

LANGUAGES = ("zh", "yue", "ja", "ko")

_MIN_LETTERS = 2
# What follows each place where a term may begin. Korean has spaces, but joins its particles to a word's end.
_TAIL = regex.compile(
    r"(?V1)[[\p{Han}\p{Hiragana}\p{Katakana}ー]&&\p{L}]{1,16}|(?<!\p{Hangul})\p{Hangul}[\p{Hangul} ]{0,15}"
)
# Particles and endings.
_GRAMMAR = regex.compile(r"[\p{Hiragana}的了]")
_LOOSE_END = regex.compile(rf"^{_GRAMMAR.pattern}|{_GRAMMAR.pattern}$| $")


class LetterPhrases(Side):
    """Each phrase is one string. Nothing here tells a noun from a verb, so the other language has to."""

    def __init__(self, texts: Sequence[str], min_count: int) -> None:
        plain = (canonical(without_spans(text, find_markup(text), "_")) for text in texts)
        found = _recurring([_TAIL.findall(text, overlapped=True) for text in plain], min_count)
        whole = _whole(Counter(string for strings in found for string in strings))
        super().__init__([{(string,) for string in strings & whole} for strings in found])

    def as_term(self, phrase: Phrase, places: Iterable[int]) -> str | None:
        return phrase[0] if len(phrase[0]) >= _MIN_LETTERS and not _GRAMMAR.search(phrase[0]) else None


def _whole(counts: Counter[str]) -> set[str]:
    """The strings that have no grammar at either end, and are not mostly part of one longer string."""
    strings = {string for string in counts if not _LOOSE_END.search(string)}
    return strings - {
        part
        for string in strings
        for part in (string[1:], string[:-1].rstrip(), string.partition(" ")[2])
        if counts[string] > MAX_NEIGHBOUR_SHARE * counts[part]
    }


def _recurring(tails: list[list[str]], min_count: int) -> list[set[str]]:
    """For each text, those beginnings of its tails that enough texts have."""
    found: list[set[str]] = [set() for _ in tails]
    length = 0
    while any(tails):
        length += 1
        counts = Counter(string for of_text in tails for string in {tail[:length] for tail in of_text})
        for place, of_text in enumerate(tails):
            common = [tail for tail in of_text if counts[tail[:length]] >= min_count]
            found[place].update(tail[:length] for tail in common)
            tails[place] = [tail for tail in common if len(tail) > length]
    return found
