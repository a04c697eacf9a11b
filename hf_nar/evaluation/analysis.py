"""How much work a job is, counted as translators quote one."""

from collections import Counter
from collections.abc import Iterable
from unicodedata import east_asian_width

from ..retrieval.memory import TranslationMemory
from ..text import segments
from ..text.entries import canonical
from ..text.markup import find_markup, without_spans
from .matches import BANDS, EXACT, best_matches

REPETITIONS = "Repetitions"
ROWS = (EXACT, REPETITIONS, *BANDS[1:])
_CLOSE_BANDS = BANDS[: BANDS.index("75-84%") + 1]


class Analysis:
    """Segments and words by match band, for one pair of languages."""

    def __init__(self, memory: TranslationMemory, language: str) -> None:
        self._memory, self._language = memory, language
        self._bands: dict[str, str] = {}
        self._seen: set[str] = set()
        self.segments: Counter[str] = Counter()
        self.words: Counter[str] = Counter()

    def add(self, sources: Iterable[str]) -> None:
        """Count a file's sources. One that came before is a repetition, unless it is an exact match."""
        for text in (text for source in sources for text in self._units(source)):
            band = self._band(text)
            row = REPETITIONS if band != EXACT and canonical(text) in self._seen else band
            self._seen.add(canonical(text))
            self.segments[row] += 1
            self.words[row] += count_words(text)

    def _units(self, source: str) -> list[str]:
        """The texts that a source is counted as.

        A paragraph counts by its sentences, unless the memory has a close match for all of it.
        """
        pieces = segments.cut(source, self._language, lambda _: True, lambda _: False)
        sentences = [piece.text for piece in pieces if piece.translatable]
        whole_bands = _CLOSE_BANDS if len(sentences) > 1 else (EXACT,)
        return [source] if sentences and self._band(source) in whole_bands else sentences

    def _band(self, text: str) -> str:
        if text not in self._bands:
            bands = [best_matches(self._memory, [text])[0].band]
            # Memories drop inline tags, which then only need a place.
            if tags := [span for span in find_markup(text) if span.kind == "tag"]:
                untagged = best_matches(self._memory, [without_spans(text, tags)])[0].band
                bands.append(BANDS[1] if untagged == EXACT else untagged)
            self._bands[text] = min(bands, key=BANDS.index)
        return self._bands[text]


def count_words(text: str) -> int:
    """Count what stands between spaces, less tags and placeholders.

    A Chinese or Japanese character is a word.
    """
    plain = without_spans(text, find_markup(text))
    spaced = "".join(f" {sign} " if _is_ideograph(sign) else sign for sign in plain)
    return sum(any(map(str.isalnum, word)) for word in spaced.split())


def _is_ideograph(sign: str) -> bool:
    return east_asian_width(sign) == "W" and not "가" <= sign <= "힣"  # Korean has spaces
