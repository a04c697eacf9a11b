"""How the length candidates of a sentence are ranked."""

from typing import NamedTuple

import torch

from .canvas import Canvas
from .masks import stray_repeats

RANKINGS = ("tokens", "joint")

# In nats. A repeat is the mark of a length that is too long, yet the model gives both copies high marks.
_REPEAT_COST = 1.5


class Ranker(NamedTuple):
    """The ranking of one call. Each tensor has a row for each hypothesis."""

    length_reward: float = 0.0
    length_log_probs: torch.Tensor | None = None  # given for the joint ranking, which counts repeats too
    sources: torch.Tensor | None = None

    def scores(self, canvas: Canvas, given_tokens: int = 0) -> torch.Tensor:
        if self.length_log_probs is None:
            return self.rewarded(canvas.mean_log_probs(given_tokens), canvas)
        repeats = stray_repeats(canvas.tokens, canvas.free, self.sources).sum(dim=1)
        total = canvas.log_probs.sum(dim=1) + self.length_log_probs - _REPEAT_COST * repeats
        return self.rewarded(total / canvas.lengths, canvas)

    def select(self, rows: torch.Tensor) -> "Ranker":
        length_log_probs, sources = (
            None if one is None else one[rows] for one in (self.length_log_probs, self.sources)
        )
        return Ranker(self.length_reward, length_log_probs, sources)

    def rewarded(self, scores: torch.Tensor, canvas: Canvas) -> torch.Tensor:
        """The scores with the length reward.

        Scores are negative, so a positive reward favours the longer hypotheses.
        """
        return scores / canvas.lengths.float() ** self.length_reward if self.length_reward else scores
