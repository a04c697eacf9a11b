"""Whether a translation follows its source where that differs from a near match.

The evidence is a margin: log p(translation | source) - log p(translation | rival), by the model alone, where
the rival is the source with the entry's words in one place. A translation that fits both has missed the
difference. docs/method.md says how the bounds were set.
"""

import math
from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..text.differences import Difference, Wording
from ..text.entries import Entry
from ..text.flags import Flag, Kind
from .alignment import token_margins

# Looser matches have too little weight to override the model.
_MIN_OVERLAP = 0.5
_MIN_OVERLAP_WITH_SEVERAL_DIFFERENCES = 0.6
_MIN_LABEL_OVERLAP = 0.75
_MAX_DIFFERENCES = 4
_ENTRIES_COMPARED = 12
_TARGET_WEIGHT = 0.5
# In nats. A lone difference needs most, since there the memory is strong enough to put a third word in.
_MIN_MARGIN = 0.5
_MIN_LONE_MARGIN = 5.0
_MIN_COPY_MARGIN = 2.0
_MIN_TOKEN_MARGIN = -4.0
_MIN_TELLING_MARGIN = 4.5  # under it, the model's own translation may be only more literal
_SYNONYM_MARGIN = 2.5  # under it, the model sees next to no difference


class Evidence(NamedTuple):
    """A translation, and how much better it fits the source than each rival."""

    translation: Wording
    margins: list[float]  # for each difference
    is_contrasted: bool  # it was decoded to have large margins, so they prove less


class NearMatch:
    """A piece's closest entry, and the differences from it that only the model can judge."""

    def __init__(
        self, source: Wording, entry: Entry, examples: Sequence[Entry], translation: Wording
    ) -> None:
        self._source, self._entry, self._examples = source, entry, examples
        theirs, self._offered = Wording(entry.source), Wording(entry.target)
        found = source.differences(theirs)
        self._is_lone = len(found) == 1
        is_close = (
            len(found) <= _MAX_DIFFERENCES and source.overlap(theirs) >= _MIN_OVERLAP_WITH_SEVERAL_DIFFERENCES
        )
        self.differences = [
            one for one in found if (self._is_lone or is_close) and not self._is_settled(one, translation)
        ]

    def rival(self, *differences: Difference) -> str:
        return self._source.reverted(differences)

    def missed(self, evidence: Evidence, own: Evidence | None) -> list[Difference]:
        """The differences that a translation does not show.

        `own` is the model's own translation, if it was made. Where its margin is small too, as between
        synonyms, no translation can show the difference.
        """
        missed = []
        for place, (difference, margin) in enumerate(zip(self.differences, evidence.margins, strict=True)):
            min_margin = self._min_margin(difference, margin, evidence, own)
            if own is not None and min_margin < math.inf:
                min_margin = min(min_margin, _fair_margin(own.margins[place]))
            if margin < min_margin:
                missed.append(difference)
        return missed

    def doubtful_in_copy(self, evidence: Evidence) -> list[Difference]:
        """The lone difference, if the entry's own target fits the source's words only a little better."""
        if not self._is_lone or evidence.translation.words != self._offered.words:
            return []
        found = zip(self.differences, evidence.margins, strict=True)
        return [one for one, margin in found if one.ours.text and _MIN_MARGIN <= margin < _MIN_COPY_MARGIN]

    def is_telling(self, differences: Sequence[Difference], own_margins: Sequence[float]) -> bool:
        """Whether the model's own translation shows that one of the differences is one of meaning."""
        real = [one for one in differences if not one.is_last_letter]
        return any(own_margins[self.differences.index(one)] >= _MIN_TELLING_MARGIN for one in real)

    def flag(self, kind: Kind, difference: Difference, outcome: str) -> Flag:
        ours, theirs = (
            repr(text) if text else "nothing" for text in (difference.ours.text, difference.theirs)
        )
        return Flag(kind, f"the source has {ours} where entry {self._entry.id} has {theirs}, {outcome}")

    def _min_margin(
        self, difference: Difference, margin: float, evidence: Evidence, own: Evidence | None
    ) -> float:
        if not self._is_lone or (margin >= _MIN_LONE_MARGIN and not evidence.is_contrasted):
            return _MIN_MARGIN
        ours, written = Wording(difference.ours.text).vocabulary, evidence.translation
        if self._is_attested(ours, written, own):
            return _MIN_MARGIN
        if ours and written.vocabulary < self._offered.vocabulary:  # their words went, and none came for ours
            return _MIN_LONE_MARGIN if own is None else math.inf
        # Leaving a word untranslated is the easiest way to a large margin.
        borrowed = (ours & written.vocabulary) - (own.translation.vocabulary if own else set())
        return math.inf if evidence.is_contrasted and borrowed else _MIN_LONE_MARGIN

    def _is_attested(self, ours: set[str], written: Wording, own: Evidence | None) -> bool:
        """Whether what was added to the entry's target comes from translations of the source's own words."""
        if written.words == self._offered.words:
            return True
        new = written.stems - self._offered.stems
        if not ours:
            return not new and len(written.words) < len(self._offered.words)
        backing = [target.stems for source, target in self._wordings if ours & source.vocabulary]
        return bool(new) and new <= set().union(*backing, own.translation.stems if own else ())

    def _is_settled(self, difference: Difference, written: Wording) -> bool:
        """Whether the text alone shows that our words came in and theirs went out. It spares the model."""
        return self._stands_for(difference.ours.text, written, self._offered) and self._stands_for(
            difference.theirs, self._offered, written
        )

    def _stands_for(self, source_text: str, having: Wording, lacking: Wording) -> bool:
        """Whether only `having` has the words themselves, or one that the entries use for them alone."""
        words = Wording(source_text).vocabulary
        if words <= having.vocabulary - lacking.vocabulary:
            return True
        stems = having.stems - lacking.stems
        users = []
        for source, target in self._wordings if stems else ():
            if words & source.vocabulary:
                users.append(target.stems)
            else:
                stems = stems - target.stems
        return any(2 * sum(stem in used for used in users) >= max(len(users), 1) for stem in stems)

    @cached_property
    def _wordings(self) -> list[tuple[Wording, Wording]]:
        return [(Wording(entry.source), Wording(entry.target)) for entry in self._examples]


def margin_of(log_probs: np.ndarray, rivals: np.ndarray) -> float:
    """The margin, from each token's log-probability given the source and given the rival."""
    by_token = token_margins(log_probs, rivals)
    if not len(by_token):
        return math.inf
    # The entry's word may stand beside the source's, whose gain would hide it.
    return float(
        min(by_token.sum(), by_token.min()) if by_token.min() < _MIN_TOKEN_MARGIN else by_token.sum()
    )


def _fair_margin(own: float) -> float:
    """What can be asked of another translation, given the margin of the model's own."""
    return own / 2 if own >= _SYNONYM_MARGIN else own - _SYNONYM_MARGIN


def close_entries(source: Wording, examples: Sequence[Entry]) -> dict[Entry, float]:
    """The entries that could override the source, with their overlaps, closest first."""
    overlaps = [
        (
            entry,
            max(source.overlap(theirs), _MIN_OVERLAP * (source.label_overlap(theirs) >= _MIN_LABEL_OVERLAP)),
        )
        for entry in examples[:_ENTRIES_COMPARED]
        for theirs in [Wording(entry.source)]
    ]
    return dict(sorted((pair for pair in overlaps if pair[1] >= _MIN_OVERLAP), key=lambda pair: -pair[1]))


def followed_entry(close: dict[Entry, float], translation: Wording) -> Entry:
    """The close entry that a translation is likeliest to have taken its words from."""
    return max(
        close, key=lambda entry: close[entry] + _TARGET_WEIGHT * translation.overlap(Wording(entry.target))
    )
