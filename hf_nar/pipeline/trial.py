"""One piece without an exact match: which ways of translating it to try, and which result to keep."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto

import numpy as np

from ..text.checks import OMITTED, may_omit, omits, untranslated_quote
from ..text.differences import Difference, Wording
from ..text.entries import Entry
from ..text.flags import Flag, Kind
from ..text.masking import Masked
from ..text.rewording import InParts, QuoteApart, Rewording, WithoutCode, first_form, second_form
from ..text.sentences import sentence_ends
from .decoder import Hypothesis, Request
from .finishing import Candidate, Finisher
from .meaning import Evidence, NearMatch, close_entries, followed_entry, margin_of
from .term_steering import Steering
from .translation import Translation, match_percent

# The faults that no repair can mend.
_BROKEN = {Kind.OMISSION, Kind.ADDITION, Kind.LOOP, Kind.UNTRANSLATED, Kind.CODE, Kind.GUESSED_PLACE}


class Way(Enum):
    """The ways to translate a piece, in the order in which they are tried and preferred."""

    AS_ASKED = auto()
    CONTRASTED = auto()
    REWORDED = auto()
    MODEL_ALONE = auto()


@dataclass
class _Attempt:
    """What came of translating a piece in one way."""

    candidates: list[Candidate]  # best first
    passes: int | None
    invents_numbers: bool
    margins: list[float] = field(default_factory=list)

    @property
    def text(self) -> str:
        return self.candidates[0].text

    @property
    def broken(self) -> set[Kind]:
        kinds = {flag.kind for flag in self.candidates[0].flags} & _BROKEN
        return kinds | {Kind.NUMBER} if self.invents_numbers else kinds


class Trial:
    """The attempts at one piece. `attempts.run_trials` decodes and scores what it asks for."""

    def __init__(
        self,
        masked: Masked,
        examples: list[Entry],
        finisher: Finisher,
        steering: Steering | None = None,
        is_prompted: bool = False,
    ) -> None:
        self._is_prompted = is_prompted
        self._masked, self._examples, self._finisher, self._steering = masked, examples, finisher, steering
        self._wording = Wording(masked.text)
        self._close = close_entries(self._wording, examples)
        self._closest = examples[0] if masked.tags_only else next(iter(self._close), None)
        self._near_match: NearMatch | None = None
        self._attempts: dict[Way, _Attempt] = {}
        self._whole = ""  # a translation in parts or without the memory, which shows how long a whole one is

    @property
    def is_settled(self) -> bool:
        """Whether its wording is that of an exact match."""
        return self._masked.tags_only

    def rewording(self, way: Way) -> Rewording | None:
        """What to give the model in this way, or None if the piece has no use for it."""
        text = self._masked.text
        if self._masked.tags_only:
            return None
        closest = self._closest.source if self._closest else ""
        usual = first_form(self._finisher.without_pairs(text), closest, bool(self._examples))
        if way is Way.AS_ASKED:
            return usual
        best = self._best()
        attempt, is_missed = self._attempts[best], bool(self._missed(best))
        is_suspect = is_missed or attempt.broken or (not self._whole and may_omit(text, attempt.text))
        if way is Way.CONTRASTED:
            return usual if is_missed else None
        if way is Way.REWORDED:
            return self._other_form(usual, is_missed) if is_suspect else None
        if is_suspect and self._examples:
            # Only the memory can carry a model through several sentences at once.
            return InParts(text) if sentence_ends(text) else usual
        return None

    def requests(self, way: Way, rewording: Rewording) -> list[Request]:
        rival = ""
        if way is Way.CONTRASTED and self._near_match:
            rival = self._near_match.rival(*self._missed(Way.AS_ASKED)) or "."  # a rival is never empty
            rival = self._finisher.without_pairs(rival)
        requests = [Request(rewording.parts[0], self._masked.source, rival)]
        if len(rewording.parts) > 1:
            requests = [Request(part, self._masked.unmask(part)) for part in rewording.parts]
        return list(map(self._steering.steer, requests)) if self._steering else requests

    def add(
        self, way: Way, by_part: Sequence[Sequence[Hypothesis]], wanted: int, rewording: Rewording
    ) -> None:
        """Take the hypotheses for each part of the rewording."""
        known = [one.text for one in self._attempts.values()] + [entry.target for entry in self._examples]
        hypotheses = [
            parts[0]._replace(
                text=rewording.join([part.text for part in parts], known),
                was_cut=any(part.was_cut for part in parts),
            )
            for parts in zip(*by_part, strict=False)
        ]
        if self._steering:
            hypotheses = self._steering.with_most_terms(hypotheses, wanted)
        candidates = self._finisher.best(hypotheses, wanted, rewording)
        attempt = _Attempt(candidates, hypotheses[0].passes, self._finisher.invents_numbers(candidates[0]))
        if way is Way.AS_ASKED and self._closest and not self._masked.tags_only:
            written = Wording(attempt.text)
            self._near_match = NearMatch(
                self._wording, followed_entry(self._close, written), self._examples, written
            )
        self._attempts[way] = attempt
        is_yardstick = len(rewording.parts) > 1 or way is Way.MODEL_ALONE
        if is_yardstick and not attempt.broken and not self._whole:
            self._whole = attempt.text
        for one in self._attempts.values():
            if omits(self._masked.text, one.text, self._whole) and Kind.OMISSION not in one.broken:
                one.candidates[0].flags.append(OMITTED)

    def pairs_to_score(self, way: Way) -> list[Entry]:
        """The attempt as a translation of the source, and then of each rival."""
        near, text = self._near_match, self._attempts[way].text
        rivals = [near.rival(difference) for difference in near.differences] if near else []
        return [Entry("", source, text) for source in (self._masked.text, *rivals) if rivals]

    def take_scores(self, way: Way, log_probs: Mapping[Entry, np.ndarray]) -> None:
        scores = [log_probs[pair] for pair in self.pairs_to_score(way)]
        self._attempts[way].margins = [margin_of(scores[0], rival) for rival in scores[1:]]

    def translations(self) -> list[Translation]:
        way, source = self._best(), self._masked.source
        attempt = self._attempts[way]
        matches = [(source, entry) for entry in self._examples]
        match = match_percent(source, self._closest) if self._closest and way is not Way.MODEL_ALONE else 0
        passes = [] if attempt.passes is None else [attempt.passes]
        return [
            Translation(text, flags + self._flags_of(way, text), matches, match, passes)
            for text, flags in map(self._finisher.mend, attempt.candidates)
        ]

    def _other_form(self, usual: Rewording, is_missed: bool) -> Rewording | None:
        text, last = self._masked.text, [*self._attempts.values()][-1]
        if Kind.CODE in last.broken:
            return WithoutCode(text)
        if Kind.GUESSED_PLACE in last.broken:
            return None if usual.parts == [text] else Rewording(text)
        if Kind.UNTRANSLATED in last.broken and (quote := untranslated_quote(text, last.text)):
            return QuoteApart(text, quote)
        text = self._finisher.without_pairs(text)
        if Kind.UNTRANSLATED in last.broken and self._masked.without_tags().split() != text.split():
            return Rewording(self._masked.without_tags())
        has_parts = len(InParts(text).parts) > 1
        if has_parts and (last.broken or may_omit(text, last.text) or (is_missed and sentence_ends(text))):
            return InParts(text)
        return second_form(text, usual, last.broken) if last.broken else None

    def _best(self) -> Way:
        """The first attempt with the fewest faults. If all miss a difference, the best margin wins."""

        def faults(way: Way) -> tuple[int, float]:
            attempt, is_missed = self._attempts[way], bool(self._missed(way))
            return 2 * len(attempt.broken) + is_missed, -min(attempt.margins) if is_missed else 0

        steered = min((way for way in self._attempts if way is not Way.MODEL_ALONE), key=faults)
        own = self._attempts.get(Way.MODEL_ALONE)
        if own is None or faults(Way.MODEL_ALONE) >= faults(steered):
            return steered
        # The memory's wording is given up only for a fault of its own, or for a difference of meaning.
        missed = self._missed(steered)
        is_telling = self._near_match is not None and self._near_match.is_telling(missed, own.margins)
        # A prompted model may not translate at all without its examples, whatever its margin.
        gives_way = self._attempts[steered].broken or (is_telling and not self._is_prompted)
        return Way.MODEL_ALONE if gives_way else steered

    def _missed(self, way: Way) -> list[Difference]:
        if self._near_match is None or way is Way.MODEL_ALONE:
            return []
        own = self._attempts.get(Way.MODEL_ALONE)
        reference = self._evidence(Way.MODEL_ALONE) if own and not own.broken else None
        return self._near_match.missed(self._evidence(way), reference)

    def _evidence(self, way: Way) -> Evidence:
        return Evidence(Wording(self._attempts[way].text), self._attempts[way].margins, way is Way.CONTRASTED)

    def _flags_of(self, way: Way, text: str) -> list[Flag]:
        """What is to be said of the way in which a translation came about."""
        if near := self._near_match:
            if doubtful := self._missed(way) or near.doubtful_in_copy(self._evidence(way)):
                return [near.flag(Kind.NEAR_MATCH, doubtful[0], "and the translation may follow the entry")]
            if (missed := self._missed(Way.AS_ASKED)) and way is Way.MODEL_ALONE:
                return [near.flag(Kind.NEAR_MATCH, missed[0], "so the memory's wording was not used")]
            if missed:
                return [
                    near.flag(Kind.DIFFERENCE_FOLLOWED, missed[0], "and the translation follows the source")
                ]
        if way is not Way.AS_ASKED:
            faults = ", ".join(sorted(self._attempts[Way.AS_ASKED].broken))
            how = "without the memory" if way is Way.MODEL_ALONE else "in another form"
            return [Flag(Kind.RETRIED, f"translated again {how}, after a first try with a fault ({faults})")]
        copied = [entry for entry in self._examples if entry.target.strip() == text]
        if not copied or any(Wording(entry.source).words == self._wording.words for entry in copied):
            return []
        message = f"the translation is that of entry {copied[0].id}, whose source differs"
        return [Flag(Kind.COPIED_ENTRY, message)]
