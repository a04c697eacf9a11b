"""Choosing among a model's hypotheses for one sentence, and mending the choice."""

import math
import unicodedata
from collections.abc import Sequence

from ..retrieval.keys import KeyMaker
from ..text.entries import Entry
from ..text.flags import Flag, Kind
from ..text.masking import Masked
from ..text.rejoining import rejoin
from ..text.repair import Requirements
from ..text.spelling import Speller, is_symbol, restore_compatibility_forms
from ..text.words import words
from .decoder import Hypothesis

# A copy of an entry's target is a fault if it is this many nats likelier for that entry's own source.
_COPY_MARGIN = 1.0

Flagged = tuple[str, list[Flag]]  # a text and its flags


class Finisher:
    def __init__(
        self, masked: Masked, examples: Sequence[Entry], languages: tuple[str, str], scorer: KeyMaker
    ) -> None:
        self._masked, self._examples, self._scorer = masked, examples, scorer
        source, codec = masked.text, scorer.codec
        symbols = "".join(c for c in dict.fromkeys(source) if is_symbol(c) and not codec.can_read(c))
        self._requirements = Requirements(masked, *languages, symbols)
        self._speller = Speller(
            source, [entry.target for entry in examples], codec.can_spell, self._likeliest
        )

    def best(self, hypotheses: Sequence[Hypothesis], count: int) -> list[Flagged]:
        """Those with the fewest faults. Among equals, the model's own order stands."""
        rated: list[tuple[float, Flagged]] = []
        for text, flags in map(self._spell, hypotheses):
            faults = self._requirements.count_faults(text) + self._is_doubtful_copy(text) / 2
            rated.append((faults if text else math.inf, (text, flags)))
            if sum(faults == 0 for faults, _ in rated) == count:
                break
        return [self._mend(*draft) for _, draft in sorted(rated, key=lambda pair: pair[0])[:count]]

    def _spell(self, hypothesis: Hypothesis) -> Flagged:
        text, flags = self._speller.restore(
            rejoin(hypothesis.text, self._masked.text, self._masked.tag_names)
        )
        if hypothesis.was_cut:
            flags.append(Flag(Kind.CUT_OFF, "the translation reached the length limit and may be cut off"))
        elif hypothesis.is_short or not text:
            flags.append(
                Flag(Kind.OMISSION, "the translation is much shorter than its source and may be incomplete")
            )
        return restore_compatibility_forms(text, self._masked.text), flags

    def _mend(self, text: str, flags: list[Flag]) -> Flagged:
        mended, repairs = self._requirements.repair(text, self._likeliest)
        if not repairs and (entry := self._copied_entry(text)):
            repairs = [
                Flag(Kind.COPIED_ENTRY, f"the translation is that of entry {entry.id}, whose source differs")
            ]
        return mended, flags + repairs

    def _copied_entry(self, text: str) -> Entry | None:
        """A close match can drown out the one word in which the input differs from it."""
        copied = [entry for entry in self._examples if entry.target.strip() == text]
        same_words = any(_wording(entry.source) == _wording(self._masked.text) for entry in copied)
        return copied[0] if copied and not same_words else None

    def _is_doubtful_copy(self, text: str) -> bool:
        entry = self._copied_entry(text)
        if entry is None:
            return False
        there, here = self._log_probs([entry, entry._replace(source=self._masked.text)])
        return there - here > _COPY_MARGIN

    def _likeliest(self, options: list[str]) -> int:
        log_probs = self._log_probs([Entry("", self._masked.text, option) for option in options])
        return log_probs.index(max(log_probs))

    def _log_probs(self, pairs: list[Entry]) -> list[float]:
        """By the model alone."""
        return [float(keys.log_probs.sum(dtype=float)) for keys in self._scorer.compute(pairs)]


def _wording(text: str) -> list[str]:
    return [word for word in words(text) if not unicodedata.category(word[0]).startswith("P")]
