"""Guessing how a translation goes on, from texts that it resembles."""

import math
from collections import defaultdict
from collections.abc import Iterable, Sequence

# A place in a text votes for the token after it with exp(_SIMILARITY * similarity) * run ** _RUN, where the
# run is how many tokens up to there the translation shares. _DOUBT votes for none of them.
_SIMILARITY = 4.0
_RUN = 1.5
_DOUBT = 8.0
_LONGEST_RUN = 6

Runs = dict[int, int]  # for each place that holds the translation's last token, the length of the run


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

    def extend(self, runs: Runs, token: int) -> Runs:
        return {place: runs.get(place - 1, 0) + 1 for place in self._places.get(token, ())}

    def guess(self, runs: Runs) -> list[tuple[int, float]]:
        """Next tokens, each with its chance."""
        votes: dict[int, float] = defaultdict(float)
        for place, run in runs.items():
            votes[self._tokens[place + 1]] += self._votes[place] * min(run, _LONGEST_RUN) ** _RUN
        total = sum(votes.values()) + _DOUBT
        return [(token, vote / total) for token, vote in votes.items()]
