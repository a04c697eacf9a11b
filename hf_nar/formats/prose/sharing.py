"""Sharing a translation out among several places, such as the cues that its source spans."""

import re
from bisect import bisect
from collections.abc import Sequence

_UNSPACED = "\u3041-\u30fa\u3400-\u9fff"
_WORD_START = re.compile(
    rf"(?<=[ \n])(?=\S)|(?<=[{_UNSPACED}，、。！？])(?=[{_UNSPACED}])"
    r"|(?<=[\u0e01-\u0e4e])(?=[\u0e40-\u0e44])"  # these Thai vowels begin a syllable
)
# A cut moves by up to so many characters to come after one of these marks.
_PULL = dict.fromkeys(".!?…。！？", 20) | dict.fromkeys(",;:，、；：", 10)
_MAX_WORDS_MOVED = 10


def share_out(text: str, weights: Sequence[int]) -> list[slice]:
    """Consecutive shares of `text`, cut between words, with lengths about in proportion to `weights`.

    A share is empty only if its weight is 0, or if the words have run out.
    """
    places = [found.start() for found in _WORD_START.finditer(text)]
    total, waiting = sum(weights), sum(map(bool, weights))
    shares, start, passed = [], 0, 0
    for weight in weights:
        passed, waiting, end = passed + weight, waiting - bool(weight), start
        first = bisect(places, start)
        if weight and waiting and first < len(places):
            last = max(first, len(places) - waiting)  # leaves a word for each later share
            end = _best_place(text, places, range(first, last + 1), len(text) * passed / total)
        elif weight:
            end = len(text)
        shares.append(slice(start, end))
        start = end
    return shares


def _best_place(text: str, places: list[int], allowed: range, expected: float) -> int:
    nearest = bisect(places, expected, allowed.start, allowed.stop) - allowed.start
    nearby = allowed[max(0, nearest - _MAX_WORDS_MOVED) : nearest + _MAX_WORDS_MOVED]

    def cost(place: int) -> float:
        return abs(place - expected) - _PULL.get(text[max(0, place - 2) : place].strip()[-1:], 0)

    return min((places[index] for index in nearby), key=cost)
