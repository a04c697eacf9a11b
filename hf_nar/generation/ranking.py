"""How the length candidates of a sentence are ranked."""

from collections.abc import Callable

import torch

from .canvas import Canvas
from .masks import stray_repeats

RANKINGS = ("tokens", "joint")
Ranking = Callable[[Canvas], torch.Tensor]  # a score for each row

# In nats. A repeat is the mark of a length that is too long, yet the model gives both copies high marks.
_REPEAT_COST = 1.5


def joint_ranking(length_log_probs: torch.Tensor, sources: torch.Tensor | None) -> Ranking:
    """Counts the length's own probability, and repeats. Both arguments have a row for each hypothesis."""

    def score(canvas: Canvas) -> torch.Tensor:
        repeats = stray_repeats(canvas.tokens, canvas.free, sources).sum(dim=1)
        total = canvas.log_probs.sum(dim=1) + length_log_probs - _REPEAT_COST * repeats
        return total / canvas.free.sum(dim=1)

    return score


def rewarding_length(score: Ranking, reward: float) -> Ranking:
    """Scores are negative, so a positive `reward` favours the longer hypotheses."""
    if not reward:
        return score
    return lambda canvas: score(canvas) / canvas.free.sum(dim=1).float() ** reward
