"""Translating again the pieces that lack a term. docs/glossaries.md compares the ways."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from ..text.checks import omits
from ..text.entries import Entry
from ..text.flags import Flag, Kind
from ..text.term_checks import SourceTerms, term_flags
from ..text.words import LETTERS
from .attempts import run_trials
from .backends.backend import Task
from .decoder import Decoder
from .preference import likeliest
from .term_endings import endings_of, has_false_ending
from .term_placing import Gap, locate, put_in
from .term_steering import Form, Steering
from .term_swapping import swapped
from .translation import Translation
from .trial import Trial

# In nats. A larger reward draws a term to the front of its sentence.
_SOFT_REWARD, _FIRM_REWARD = 2.0, 6.0
_BEAMS = 4  # a greedy search takes a reward at the first chance
_MAX_NEWLY_COPIED = 1  # words: a source in two languages may make a model copy it


class Errand:
    """A piece with terms, and its best translations so far."""

    def __init__(
        self, found: SourceTerms, translations: list[Translation], retry: Callable[[Steering], Trial] | None
    ) -> None:
        """Without `retry`, the translation is an exact match, which stays as it is."""
        self.found, self.translations, self.retry = found, translations, retry
        self._first, self.faults = translations[0], found.faults(translations[0].text)
        self._first_faults = self.faults
        self.unmet = self.faults.unmet  # in any translation so far

    @property
    def text(self) -> str:
        return self.translations[0].text

    def gaps(self) -> list[Gap]:
        return [Gap(self.found, term, self.text) for term in self.faults.missing]

    def best_of(self, offers: Sequence[list[Translation]]) -> list[list[Translation]]:
        """The offers that follow the glossary best, if they beat what there is and have no new fault."""
        rated = []
        for offer in offers:
            faults = self.found.faults(offer[0].text)
            self.unmet = list(dict.fromkeys(self.unmet + faults.unmet))
            is_doubled = not set(faults.doubled) <= set(self._first_faults.doubled)
            if faults.size < self.faults.size and not is_doubled and self._is_sound(offer[0]):
                text = offer[0].text
                rated.append(
                    ((faults.size, has_false_ending(self.found, text), self._newly_copied(text)), offer)
                )
        lowest = min((rating for rating, _ in rated), default=None)
        return list({offer[0].text: offer for rating, offer in rated if rating == lowest}.values())

    def take(self, translations: list[Translation]) -> None:
        self.translations, self.faults = translations, self.found.faults(translations[0].text)

    def finished(self) -> list[Translation]:
        """The translations, each with its terms and their flags."""
        finished = []
        for one in self.translations:
            faults = self.found.faults(one.text)
            flags = term_flags(faults, "the translation" if self.retry else "the exact match")
            if mended := [term.source for term in self._first_faults.unmet if term not in faults.unmet]:
                flags += [
                    Flag(Kind.TERM_FOLLOWED, f"followed the glossary for {', '.join(map(repr, mended))}")
                ]
            finished.append(replace(one, flags=one.flags + flags, terms=self.found.uses(faults)))
        return finished

    def _is_sound(self, offer: Translation) -> bool:
        new_kinds = {flag.kind for flag in offer.flags if flag.is_warning} - {
            f.kind for f in self._first.flags
        }
        return not (
            new_kinds
            or omits(self.found.source, offer.text, self._first.text)
            or self._newly_copied(offer.text) > _MAX_NEWLY_COPIED
        )

    def _newly_copied(self, text: str) -> int:
        source, written, before = (
            set(LETTERS.findall(one.casefold()))
            for one in (self.found.source, text, " ".join([self._first.text, *self.found.targets]))
        )
        forms = self.found.glossary.target_words.forms
        return sum(before.isdisjoint(forms(word)) for word in source & written - before)


def follow_glossary(task: Task, decoder: Decoder, errands: Sequence[Errand], batch_size: int) -> None:
    """Bring each errand's terms into its translations, escalating only for those still missing."""
    errands = unmet = [errand for errand in errands if errand.retry and errand.faults.unmet]
    _swap(decoder, errands)
    errands = [errand for errand in errands if errand.faults.unmet]
    if not task.codec.family.is_parallel:
        if not (decoder.samples or decoder.reads_terms):
            task = task._replace(options={"num_beams": max(_BEAMS, decoder.wanted)} | task.options)
        _steer(task, decoder, {errand: _soft(errand, decoder) for errand in errands}, batch_size)
        errands = [errand for errand in errands if errand.faults.size[0]]
        _steer(task, decoder, _firm(errands, decoder), batch_size)
    _substitute(decoder, errands)
    _inflect(decoder, unmet)


def _swap(decoder: Decoder, errands: Sequence[Errand]) -> None:
    gaps = {
        errand: errand.gaps()[0] for errand in errands if len(errand.gaps()) == len(errand.translations) == 1
    }
    for errand, text in zip(gaps, swapped(decoder.scorer, list(gaps.values())), strict=True):
        if text:
            errand.take([replace(errand.translations[0], text=text)])


def _soft(errand: Errand, decoder: Decoder) -> list[Steering]:
    plain = Steering(errand.found, errand.unmet, errand.text, Form.TARGET, _SOFT_REWARD)
    if decoder.reads_terms:
        return [replace(plain, form=Form.SOURCE)]
    ways = [replace(plain, form=Form.INFLECTED_TARGET), plain]
    if any(target.islower() for term in errand.unmet for target in term.targets[:1]):
        # It may be a verb, which a model would copy to where the source has it.
        ways.append(replace(plain, form=Form.SOURCE, reward=_FIRM_REWARD))
    return list({way.written_in(errand.found.source): way for way in ways}.values())


def _firm(errands: Sequence[Errand], decoder: Decoder) -> dict[Errand, list[Steering]]:
    gaps = {errand: errand.gaps() for errand in errands}
    places = iter(locate(decoder.scorer, [gap for some in gaps.values() for gap in some]))
    ways = {}
    for errand, some in gaps.items():
        displaced = [errand.text[slice(*place)] for _ in some if (place := next(places))]
        forms = Form.TARGET, Form.SOURCE
        steerings = (
            Steering(errand.found, errand.unmet, errand.text, form, _FIRM_REWARD, displaced) for form in forms
        )
        ways[errand] = list({way.written_in(errand.found.source): way for way in steerings}.values())
    return ways


def _steer(task: Task, decoder: Decoder, ways: dict[Errand, list[Steering]], batch_size: int) -> None:
    trials = {errand: list(map(errand.retry, some)) for errand, some in ways.items() if errand.retry}
    run_trials(
        task, decoder, [trial for some in trials.values() for trial in some], batch_size, is_retry=True
    )
    offers = {errand: errand.best_of([one.translations() for one in some]) for errand, some in trials.items()}

    def judges(errand: Errand, offer: list[Translation]) -> list[Entry]:
        # The true source knows the number and the tense, and the other what the terms replace.
        written_in = replace(ways[errand][0], form=Form.TARGET).written_in(errand.found.source)
        return [Entry("", source, offer[0].text) for source in (errand.found.source, written_in)]

    pairs = [
        pair for errand, some in offers.items() if some[1:] for one in some for pair in judges(errand, one)
    ]
    totals = {pair: one.sum() for pair, one in zip(pairs, decoder.scorer.log_probs(pairs), strict=True)}
    for errand, some in offers.items():
        if some:
            errand.take(max(some, key=lambda one: sum(totals.get(pair, 0) for pair in judges(errand, one))))


def _inflect(decoder: Decoder, errands: Sequence[Errand]) -> None:
    """A model copies a term as it was written into the source, so a plural may come out as a singular."""
    for turn in range(max((len(errand.unmet) for errand in errands), default=0)):
        choices = {
            errand: (errand.found.source, [errand.text, *others])
            for errand in errands
            for term in errand.unmet[turn : turn + 1]
            if (others := endings_of(errand.found, term, errand.text))
        }
        places = likeliest(decoder.scorer, list(choices.values()))
        for (errand, (_, texts)), place in zip(choices.items(), places, strict=True):
            errand.translations[0] = replace(errand.translations[0], text=texts[place])


def _substitute(decoder: Decoder, errands: Sequence[Errand]) -> None:
    """Put the terms that are still missing in place of the model's words, one of each piece at a time."""
    waiting = [(errand, rank) for errand in errands for rank in range(len(errand.translations))]
    left = {key: key[0].found.faults(key[0].translations[key[1]].text).missing for key in waiting}
    while left := {key: terms for key, terms in left.items() if terms}:
        gaps = [
            Gap(errand.found, left[errand, rank].pop(), errand.translations[rank].text)
            for errand, rank in left
        ]
        for (errand, rank), gap, place in zip(left, gaps, locate(decoder.scorer, gaps), strict=True):
            if place:
                old, before = errand.translations[rank], gap.translation[slice(*place)]
                message = f"put the term {gap.term.targets[0]!r} in place of {before!r}, without an ending"
                flags = [*old.flags, Flag(Kind.GUESSED_PLACE, message)]
                errand.translations[rank] = replace(old, text=put_in(decoder.scorer, gap, place), flags=flags)
