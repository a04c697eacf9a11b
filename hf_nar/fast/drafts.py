"""Guessing how a translation goes on, from texts that it resembles."""

import math
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Protocol

# A place in a text votes for the token after it with exp(_SIMILARITY * similarity) * run ** _RUN, where the
# run is how many tokens up to there the translation shares. _DOUBT votes for none of them.
_SIMILARITY = 4.0
_RUN = 1.5
_DOUBT = 8.0
_LONGEST_RUN = 6

Runs = dict[int, int]  # for each place that holds the translation's last token, the length of the run


class Guesser(Protocol):
    """Guesses the next tokens of one sentence's translation. A state is what it keeps of a prefix."""

    def start(self, token: int) -> Any:
        """The state after the start token."""

    def extend(self, state: Any, token: int, /) -> Any:
        """The state after one more token."""

    def guess(self, state: Any, /) -> list[tuple[int, float]]:
        """Next tokens, each with its chance."""


Propose = Callable[[Sequence[list[int]]], Sequence[Guesser]]  # for each source of a batch


class Drafter:
    """Guesses a translation's next tokens from the texts that it may follow."""

    def __init__(self, texts: Iterable[tuple[Sequence[int], float]]) -> None:
        """Index `texts`, each its tokens from the start token on, and its similarity to the input."""
        self._tokens: list[int] = []
        self._votes: list[float] = []
        self._places: dict[int, list[int]] = defaultdict(list)
        for tokens, similarity in texts:
            for place, token in enumerate(tokens[:-1], len(self._tokens)):
                self._places[token].append(place)
            self._tokens += tokens
            self._votes += [math.exp(_SIMILARITY * similarity)] * len(tokens)

    def start(self, token: int) -> Runs:
        return self.extend({}, token)

    def extend(self, runs: Runs, token: int) -> Runs:
        return {place: runs.get(place - 1, 0) + 1 for place in self._places.get(token, ())}

    def guess(self, runs: Runs) -> list[tuple[int, float]]:
        """Next tokens, each with its chance."""
        votes: dict[int, float] = defaultdict(float)
        for place, run in runs.items():
            votes[self._tokens[place + 1]] += self._votes[place] * min(run, _LONGEST_RUN) ** _RUN
        total = sum(votes.values()) + _DOUBT
        return [(token, vote / total) for token, vote in votes.items()]


class Together:
    """Two guessers as one. Each one's chances are taken as independent evidence."""

    def __init__(self, first: Guesser, second: Guesser) -> None:
        self._first, self._second = first, second

    def start(self, token: int) -> tuple[Any, Any]:
        return self._first.start(token), self._second.start(token)

    def extend(self, state: tuple[Any, Any], token: int) -> tuple[Any, Any]:
        return self._first.extend(state[0], token), self._second.extend(state[1], token)

    def guess(self, state: tuple[Any, Any]) -> list[tuple[int, float]]:
        chances = dict(self._first.guess(state[0]))
        for token, chance in self._second.guess(state[1]):
            chances[token] = 1 - (1 - chance) * (1 - chances.get(token, 0.0))
        total = max(sum(chances.values()), 1.0)
        return [(token, chance / total) for token, chance in chances.items()]
