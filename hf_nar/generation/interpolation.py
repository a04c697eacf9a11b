"""Mixing a model's distribution with its neighbours' votes."""

import torch

from ..retrieval.votes import Votes


def banned_as_neginf(scores: torch.Tensor) -> torch.Tensor:
    """`remove_invalid_values` writes a ban as the least finite number."""
    return scores.masked_fill(scores <= torch.finfo(scores.dtype).min, -torch.inf)


def interpolate(
    scores: torch.Tensor, log_total: torch.Tensor, tokens: torch.Tensor, votes: Votes
) -> torch.Tensor:
    """log((1 - weight) p + weight q), shifted by `log_total` as `scores` are, so weight 0 changes nothing."""
    voted = torch.zeros_like(scores).scatter_add_(-1, tokens, votes.shares).gather(-1, tokens)
    mixed = scores + torch.log1p(-votes.weight)
    return mixed.scatter_(
        -1, tokens, mixed.gather(-1, tokens).logaddexp((votes.weight * voted).log() + log_total)
    )
