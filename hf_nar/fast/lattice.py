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
_DOUBT = 0.05  # the odds of a token that is not guessed, even where the model is sure
_MIN_CHANCE = 0.03
_TEXT_PROBABILITY = 0.85  # of each token of a draft that comes without any


class Place(NamedTuple):
    """Where a prefix has got to."""

    cursor: np.ndarray  # for each position, and for the end, the probability that it is the first one unread
    column: int | None  # of the prefix's last token


class Lattice:
    """Guesses one sentence's next tokens from its canvas."""

    def __init__(self, tokens: Sequence[int], probabilities: np.ndarray, blanks: np.ndarray) -> None:
        """`probabilities` are those of the `tokens`, as [positions, tokens], and `blanks` those of none."""
        self._tokens, self._columns = tokens, {token: column for column, token in enumerate(tokens)}
        self._written = np.pad(probabilities.T.astype(np.float64), ((0, 0), (0, 1)))
        self._non_blank = np.append(1 - blanks, 1.0)  # the end counts as written
        is_ahead, jumps = _distances(len(blanks) + 1)
        # All three are [from a cursor, to a position]. Only blanks lie between the two in `_next`.
        passed = np.append(0.0, np.log(np.maximum(blanks, 1e-6), dtype=np.float64).cumsum())
        self._next = np.exp(np.minimum(passed - passed[:, None], 0)) * is_ahead
        self._found = self._next + jumps
        self._missed = _ADDED * np.eye(len(passed))
        self._missed[:, 1:] += _SUBSTITUTED * (self._next * self._non_blank)[:, :-1]

    @classmethod
    def of_text(cls, tokens: Sequence[int]) -> "Lattice":
        """The canvas of a finished draft, with a position for each token."""
        distinct, columns = np.unique(np.array(tokens, dtype=int), return_inverse=True)
        probabilities = _TEXT_PROBABILITY * np.eye(len(distinct))[columns]
        return cls(distinct.tolist(), probabilities, np.full(len(tokens), (1 - _TEXT_PROBABILITY) / 3))

    def start(self, token: int) -> Place:
        return Place(np.eye(1, len(self._next))[0], None)

    def extend(self, place: Place, token: int) -> Place:
        cursor, column = place.cursor @ self._missed, self._columns.get(token)
        if column is not None:
            written = self._written[column]
            last = (place.cursor @ self._found) * written
            for _ in range(2):  # the token may fill up to three positions
                cursor[1:] += last[:-1] * (1 - written[1:])
                last = np.append(0.0, last[:-1]) * written
            cursor[1:] += last[:-1]
        return Place(cursor / cursor.sum(), column)

    def guess(self, place: Place) -> list[tuple[int, float]]:
        reached = place.cursor @ self._next
        chances = self._written @ reached / (1 + _DOUBT)
        return [
            (self._tokens[column], chances.item(column)) for column in (chances > _MIN_CHANCE).nonzero()[0]
        ]


@lru_cache(maxsize=64)
def _distances(size: int) -> tuple[np.ndarray, np.ndarray]:
    """For each two positions, whether the second is not before the first, and the odds of a jump to it."""
    distances = np.arange(size) - np.arange(size)[:, None]
    return distances >= 0, _JUMP * _JUMP_DECAY ** np.abs(distances)
