"""Choosing among a model's hypotheses for one piece, and mending the choice."""

import math
from collections.abc import Sequence
from typing import NamedTuple

from ..retrieval.keys import KeyMaker
from ..text.checks import check
from ..text.code import SourceCode
from ..text.entries import Entry
from ..text.flags import Flag, Kind
from ..text.masking import Masked
from ..text.rejoining import rejoin
from ..text.repair import Requirements
from ..text.rewording import Rewording
from ..text.spelling import Speller, is_symbol, restore_compatibility_forms
from ..text.usage import width
from .decoder import Hypothesis
from .preference import likeliest
from .tag_placing import TagPlacer

_CUT_OFF = Flag(Kind.CUT_OFF, "the translation reached the length limit and may be cut off")
_TOO_WIDE = 0.5  # less than any fault that needs mending


class Candidate(NamedTuple):
    """A hypothesis that is spelt out and checked, but still masked."""

    text: str
    flags: list[Flag]


class Finisher:
    """Chooses among the hypotheses for one piece, and mends the choice."""

    def __init__(
        self,
        masked: Masked,
        examples: Sequence[Entry],
        languages: tuple[str, str],
        scorer: KeyMaker,
        max_width: int | None = None,
    ) -> None:
        self._masked, self._scorer, self._max_width = masked, scorer, max_width
        self._targets = [entry.target for entry in examples]
        source, codec = masked.text, scorer.codec
        symbols = "".join(c for c in dict.fromkeys(source) if is_symbol(c) and not codec.can_read(c))
        self._requirements = Requirements(masked, *languages, symbols, self._targets)
        self._speller = Speller(source, self._targets, codec.can_spell, self._likeliest)
        self._code = SourceCode("" if masked.tags_only else source, examples)
        self._tag_placer = TagPlacer(masked, scorer)

    def best(self, hypotheses: Sequence[Hypothesis], count: int, rewording: Rewording) -> list[Candidate]:
        """The `count` candidates that need the least mending. Among equals, the model's own order stands.

        The checks have no say here: beams are alike, so one would only just slip under a check's bound.
        """
        rated: list[tuple[float, Candidate, bool]] = []
        for hypothesis in hypotheses:
            candidate = self._spell(hypothesis, rewording)
            faults = self._requirements.count_faults(candidate.text) if candidate.text else math.inf
            faults += len(self._code.lost(candidate.text))
            if self._max_width and width(self._masked.unmask(candidate.text)) > self._max_width:
                faults += _TOO_WIDE
            rated.append((faults, candidate, hypothesis.was_cut))
            if sum(faults == 0 for faults, *_ in rated) == count:
                break
        return [self._checked(*one[1:]) for one in sorted(rated, key=lambda one: one[0])[:count]]

    def mend(self, candidate: Candidate) -> tuple[str, list[Flag]]:
        """The finished text, and all its flags."""
        text, repairs = self._requirements.repair(candidate.text, self._likeliest)
        return text, candidate.flags + repairs

    def invents_numbers(self, candidate: Candidate) -> bool:
        """Whether it has more numbers than its source, other than one that mending simply takes out."""
        strays = self._requirements.count_stray_numbers(candidate.text)
        if strays != 1:
            return strays > 1
        return any(flag.kind is Kind.NUMBER for flag in self.mend(candidate)[1])

    def without_pairs(self, text: str) -> str:
        """A form of the source without the masked pairs of tags that `best` can place by itself."""
        return text if self._masked.text == self._masked.source else self._tag_placer.without_pairs(text)

    def _spell(self, hypothesis: Hypothesis, rewording: Rewording) -> Candidate:
        source = self._masked.text
        text, flags = self._speller.restore(rejoin(hypothesis.text, source, self._masked.tag_names))
        return Candidate(restore_compatibility_forms(rewording.restore(text), source), flags)

    def _checked(self, candidate: Candidate, was_cut: bool) -> Candidate:
        text, found = self._code.restore(candidate.text)
        text, moves = self._tag_placer.place(text)
        found += moves + ([] if self._masked.tags_only else check(self._masked.text, text, self._targets))
        if was_cut:
            found = [_CUT_OFF, *(flag for flag in found if flag.kind != Kind.OMISSION)]
        return Candidate(text, candidate.flags + found)

    def _likeliest(self, options: list[str]) -> int:
        return likeliest(self._scorer, [(self._masked.text, options)])[0]
