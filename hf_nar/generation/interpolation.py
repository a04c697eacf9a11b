"""Mixing a model's distribution with its neighbours' votes."""

import torch

from ..retrieval.votes import Votes

_SCORES_IN_CPU_CACHE = 2**17


def log_totals(scores: torch.Tensor) -> torch.Tensor:
    """Each row's logsumexp, or 0 where every token is banned."""
    rows = scores.flatten(0, -2)
    blocks = rows.split(max(1, _SCORES_IN_CPU_CACHE // rows.shape[1])) if rows.is_cpu else [rows]
    # log_softmax() is fused, and logsumexp() is slow on very small probabilities.
    totals = torch.cat([block.amax(dim=-1) - block.log_softmax(dim=-1).amax(dim=-1) for block in blocks])
    return totals.nan_to_num(0.0).view(*scores.shape[:-1], 1)


def banned_as_neginf(scores: torch.Tensor) -> torch.Tensor:
    """The scores with -inf for each ban, which `remove_invalid_values` writes as the least finite number."""
    return scores.masked_fill(scores <= torch.finfo(scores.dtype).min, -torch.inf)


def interpolate(
    scores: torch.Tensor, log_total: torch.Tensor, tokens: torch.Tensor, votes: Votes
) -> torch.Tensor:
    """Mix the votes into the scores: log((1 - weight) p + weight q).

    The result is shifted by `log_total` as `scores` are, so weight 0 changes nothing.
    """
    voted = (votes.shares[..., None, :] * (tokens[..., None] == tokens[..., None, :])).sum(dim=-1)
    mixed = scores + torch.log1p(-votes.weight)
    return mixed.scatter_(
        -1, tokens, mixed.gather(-1, tokens).logaddexp((votes.weight * voted).log() + log_total)
    )
