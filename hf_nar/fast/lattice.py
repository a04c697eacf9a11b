"""Guessing how a translation goes on, from one pass of a parallel model.

The pass gives each position of a canvas a distribution, and CTC reads a sentence off them by merging repeats
and dropping blanks. So any prefix says where on the canvas the translation has got to, and what follows there
is a new draft that costs no pass. A token that the canvas lacks only makes that place less certain.
"""

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

MIN_PROBABILITY = 0.01  # that a token needs, at some position, to be worth keeping

# Odds of a token that the canvas does not have next: it may be further on or back, added, or a substitute.
_JUMP = 0.02
_JUMP_DECAY = 0.8  # for each position jumped
_ADDED = 0.005
_SUBSTITUTED = 0.01
# On unfamiliar text a model is too sure. So its chances are scaled by how often it has lately been right.
_FIRST_TRUST = 0.9
_TRUST_GAINED = 0.2  # of what is lacking, by a token that it foresaw
_TRUST_LOST = 0.3  # by one that it did not
_FORESEEN = 0.1  # a token's least probability for that
_MIN_CHANCE = 0.03
_MIN_AT_POSITION = 1e-3
_TEXT_PROBABILITY = 0.8  # of each token of a draft that comes without any


class Place(NamedTuple):
    """Where a prefix has got to. Each array has a value for each position, and one for the canvas's end."""

    unread: np.ndarray  # the probability that this is the first position after the prefix
    reached: np.ndarray  # that the next token starts here, if this position writes one
    repeats: np.ndarray  # the part of `reached` with no blank before it, where the last token would merge
    column: int | None  # of the last token
    trust: float


class Lattice:
    """Guesses one sentence's next tokens from its canvas."""

    def __init__(self, tokens: Sequence[int], probabilities: np.ndarray, blanks: np.ndarray) -> None:
        """`probabilities` are those of the `tokens`, as [positions, tokens], and `blanks` those of none."""
        size = len(blanks) + 1
        self._tokens, self._columns = tokens, {token: column for column, token in enumerate(tokens)}
        self._written = np.zeros((len(tokens), size))
        self._written[:, :-1] = probabilities.T
        # These three lead from the first unread position to another.
        is_ahead, self._jumps = _distances(size)
        passed = np.append(0.0, np.log(np.maximum(blanks, 1e-6), dtype=np.float64).cumsum())
        self._over_blanks = np.exp(np.minimum(passed - passed[:, None], 0)) * is_ahead
        self._misses = _ADDED * np.eye(size)
        self._misses[:, 1:] += _SUBSTITUTED * self._over_blanks[:, :-1] * (1 - blanks)

    @classmethod
    def of_text(cls, tokens: Sequence[int]) -> "Lattice":
        """The canvas of a finished draft, with a position for each token."""
        distinct, columns = np.unique(np.array(tokens, dtype=int), return_inverse=True)
        probabilities = _TEXT_PROBABILITY * np.eye(len(distinct))[columns]
        return cls(distinct.tolist(), probabilities, np.full(len(tokens), (1 - _TEXT_PROBABILITY) / 3))

    def start(self, token: int) -> Place:
        first = np.eye(1, len(self._misses))[0]
        return Place(first, self._over_blanks[0], first, None, _FIRST_TRUST)

    def extend(self, place: Place, token: int) -> Place:
        missed, column = place.unread @ self._misses, self._columns.get(token)
        if column is None:
            missed /= missed.sum()
            return Place(missed, missed @ self._over_blanks, missed, None, _trust(place.trust, 0.0))
        written, starts = self._written[column], place.reached + place.unread @ self._jumps
        if column == place.column:
            starts -= place.repeats
        after = np.zeros(len(written))
        for position in (written > _MIN_AT_POSITION).nonzero()[0].tolist():
            after[position + 1] = (starts[position] + after[position]) * written[position]
        after += missed
        unread = after * (1 - written)
        total = unread.sum()
        after /= total
        return Place(unread / total, after @ self._over_blanks, after, column, _trust(place.trust, total))

    def guess(self, place: Place) -> list[tuple[int, float]]:
        chances = self._written @ place.reached
        if place.column is not None:
            chances[place.column] -= self._written[place.column] @ place.repeats
        likely = (chances > _MIN_CHANCE).nonzero()[0].tolist()
        return [(self._tokens[column], chances.item(column) * place.trust) for column in likely]


def _trust(before: float, probability: float) -> float:
    """The trust after a token that the model gave this probability."""
    return before + _TRUST_GAINED * (1 - before) if probability > _FORESEEN else before * (1 - _TRUST_LOST)


@lru_cache(maxsize=64)
def _distances(size: int) -> tuple[np.ndarray, np.ndarray]:
    """For each two positions, whether the second is not before the first, and the odds of a jump to it."""
    distances = np.arange(size) - np.arange(size)[:, None]
    return distances >= 0, _JUMP * _JUMP_DECAY ** np.abs(distances)
