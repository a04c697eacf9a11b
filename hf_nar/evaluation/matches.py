"""How much of a test set a memory already holds, in translators' match percentages."""

from collections.abc import Sequence
from typing import NamedTuple

from ..retrieval.memory import TranslationMemory
from ..text.words import match_rate

EXACT = "100%"
_MIN_RATES = {"95-99%": 0.95, "85-94%": 0.85, "75-84%": 0.75, "50-74%": 0.5, "0-49%": 0.0}
BANDS = (EXACT, *_MIN_RATES)


class BestMatch(NamedTuple):
    band: str
    target: str  # empty if no entry shares a word with the source


def best_matches(memory: TranslationMemory, sources: Sequence[str]) -> list[BestMatch]:
    return [_best_match(memory, source) for source in sources]


def _best_match(memory: TranslationMemory, source: str) -> BestMatch:
    if exact := memory.exact_match(source):
        return BestMatch(EXACT, exact.target)
    entries = [memory.entries[match.entry] for match in memory.similar(source)]
    rated = [(round(match_rate(source, entry.source), 9), entry.target) for entry in entries]
    rate, target = max(rated, key=lambda pair: pair[0], default=(0.0, ""))
    return BestMatch(next(band for band, min_rate in _MIN_RATES.items() if rate >= min_rate), target)
