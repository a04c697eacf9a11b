"""One way of leading an autoregressive model to a piece's terms."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import Enum, auto

from ..text.entries import Entry
from ..text.glossary import Term
from ..text.term_checks import SourceTerms
from ..text.terms import Sighting
from .backends.backend import Guide
from .decoder import Hypothesis, Request

_MAX_ENDING = 2  # in letters
_MIN_STEM = 5
_PENALTY = 12.0  # in nats


class Form(Enum):
    """How a term stands in the source that the model reads."""

    SOURCE = auto()  # as it is
    TARGET = auto()
    INFLECTED_TARGET = auto()  # with the source's last letter, from which a model reads a plural


@dataclass(frozen=True)
class Steering:
    """Changes a piece's requests so that `terms` come out."""

    found: SourceTerms
    terms: Sequence[Term]
    draft: str  # the translation that lacks them
    form: Form
    reward: float  # in nats, for each term
    displaced: Sequence[str] = ()  # what the model wrote in the terms' place

    @property
    def entries(self) -> list[Entry]:
        return [Entry("", term.source, term.targets[0]) for term in self.terms if term.targets]

    def steer(self, request: Request) -> Request:
        terms = list(dict.fromkeys(one.term for one in self._sightings(request.model_text)))
        pairs = tuple((term.source, term.targets[0]) for term in terms if term.targets)
        rewards = [
            (stem, self.reward / len(stems)) for _, one in pairs for stems in [_stems(one)] for stem in stems
        ]
        wanted = " ".join(self.found.targets).casefold()
        wrong = [*(one for term in terms for one in term.forbidden), *self.displaced]
        rewards += [(one, -_PENALTY) for one in wrong if one.casefold() not in wanted]
        return request._replace(
            model_text=self.written_in(request.model_text),
            rival_text=self.written_in(request.rival_text),
            guide=Guide(pairs, tuple(rewards), self.draft),
        )

    def with_most_terms(self, hypotheses: Sequence[Hypothesis], count: int) -> list[Hypothesis]:
        """The hypotheses that follow the glossary best, and at least `count`."""
        sizes = {one: self.found.faults(one.text).size for one in hypotheses}
        ranked = sorted(hypotheses, key=sizes.__getitem__)
        return [one for rank, one in enumerate(ranked) if rank < count or sizes[one] == sizes[ranked[0]]]

    def written_in(self, text: str) -> str:
        """The text with the terms in this form."""
        for term, start, end in [] if self.form is Form.SOURCE else reversed(self._sightings(text)):
            if term.targets:
                text = text[:start] + self._spelt(term, text[start:end], start) + text[end:]
        return text

    def _sightings(self, text: str) -> list[Sighting]:
        return [one for one in self.found.glossary.find(text) if one.term in self.terms]

    def _spelt(self, term: Term, written: str, start: int) -> str:
        target = term.targets[0]
        if self.form is Form.INFLECTED_TARGET and 0 < len(written) - len(term.source) <= _MAX_ENDING:
            target = target.removesuffix(written[-1].lower()) + written[-1].lower()
        return capitalised(target) if start == 0 and written[0].isupper() else target


def capitalised(target: str) -> str:
    """A term at the start of a sentence. A name such as iPhone stays as it is."""
    return target[0].upper() + target[1:] if target.split()[0].islower() else target


def _stems(target: str) -> list[str]:
    return [word[: max(_MIN_STEM, len(word) - _MAX_ENDING)] for word in target.split()]
