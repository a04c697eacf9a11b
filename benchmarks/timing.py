"""Timing systems against one another. They take turns, so a machine's drift hits them all alike."""

import statistics
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import sacrebleu

Translate = Callable[[Sequence[str]], list[str]]


class Spread(NamedTuple):
    """A ratio of total times, and the least and the greatest that any one round gave."""

    overall: float
    least: float
    most: float

    def __str__(self) -> str:
        return f"{self.overall:.2f} ({self.least:.2f} to {self.most:.2f})"


@dataclass
class Timing:
    seconds: list[float] = field(default_factory=list)  # of each round
    translations: list[str] = field(default_factory=list)  # of all rounds, in order

    @property
    def milliseconds_a_sentence(self) -> float:
        return 1000 * sum(self.seconds) / len(self.translations)

    def times_as_fast_as(self, peer: "Timing") -> Spread:
        ratios = [theirs / ours for theirs, ours in zip(peer.seconds, self.seconds, strict=True)]
        return Spread(statistics.fmean(ratios, self.seconds), min(ratios), max(ratios))

    def bleu(self, references: Sequence[str]) -> float:
        return sacrebleu.corpus_bleu(self.translations, [list(references)]).score


def rounds_of(texts: Sequence[str], size: int) -> list[Sequence[str]]:
    return [texts[start : start + size] for start in range(0, len(texts), size)]


def interleave(
    systems: Mapping[str, Translate],
    rounds: Iterable[Sequence[str]],
    warm_up: Sequence[str] = (),
    after_turn: Callable[[str], object] | None = None,
) -> dict[str, Timing]:
    """Each system translates each round's texts, and another goes first each time. `warm_up` is not timed."""
    names = list(systems)
    timings = {name: Timing() for name in names}
    for name in names if warm_up else []:
        systems[name](warm_up)
    for number, texts in enumerate(rounds):
        first = number % len(names)
        for name in names[first:] + names[:first]:
            start = time.perf_counter()
            translations = systems[name](texts)
            timings[name].seconds.append(time.perf_counter() - start)
            timings[name].translations += translations
            if after_turn:
                after_turn(name)
    return timings
