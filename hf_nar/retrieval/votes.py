"""From neighbours to probabilities."""

from typing import NamedTuple

import torch

from .calibration import Calibration
from .config import Settings

# The gate opens as the best entry's similarity to the input rises through this range.
MIN_SIMILARITY = 0.1
_FULL_SIMILARITY = 0.15


class Neighbours(NamedTuple):
    """The nearest keys of each query, in tensors of [sentences, queries, k].

    A missing neighbour has an infinite distance.
    """

    distances: torch.Tensor  # squared
    tokens: torch.Tensor  # [..., span]: the neighbour's token, then those before it, or -1 before its start
    log_probs: torch.Tensor  # of the token in the neighbour's own sentence
    similarity: torch.Tensor  # of the neighbour's source to the input
    origins: torch.Tensor  # [..., 2]: the number of its entry, and its place among that entry's tokens


class Votes(NamedTuple):
    """Each neighbour's share of the memory's vote, and the weight of that vote."""

    shares: torch.Tensor  # [sentences, queries, k]: they sum to 1, or to 0 where no neighbour can vote
    weight: torch.Tensor  # [sentences, queries, 1]: the memory's part in the interpolation


class Voters(NamedTuple):
    """Where each neighbour is from, and how much it counted. A missing one is from entry -1."""

    entries: torch.Tensor
    positions: torch.Tensor
    distances: torch.Tensor
    weights: torch.Tensor

    @classmethod
    def of(cls, neighbours: Neighbours, votes: Votes, padding: torch.Tensor | bool = False) -> "Voters":
        missing = neighbours.distances.isinf() | padding
        entries, positions = neighbours.origins.masked_fill(missing[..., None], -1).unbind(dim=-1)
        distances = neighbours.distances.masked_fill(missing, torch.inf)
        return cls(entries, positions, distances, (votes.weight * votes.shares).masked_fill(missing, 0.0))


def sentence_gate(best_similarity: torch.Tensor) -> torch.Tensor:
    return ((best_similarity - MIN_SIMILARITY) / (_FULL_SIMILARITY - MIN_SIMILARITY)).clamp(0, 1)


def distance_unit(vectors: torch.Tensor, tokens: torch.Tensor) -> float:
    """The median distance from a key to the nearest key of another token.

    Distances have no natural scale, but this is how near a neighbour can be and still be wrong. It
    needs only a few sentences, and repeats in the memory do not shrink it.
    """
    distances = torch.cdist(vectors, vectors).masked_fill(tokens[:, None] == tokens, torch.inf)
    nearest = distances.amin(dim=1)
    usable = nearest[nearest.isfinite() & (nearest > 0)]
    return float(usable.median()) if len(usable) else 1.0


def count_votes(
    neighbours: Neighbours,
    log_probs: torch.Tensor,
    gate: torch.Tensor,
    unit: float,
    settings: Settings,
    calibration: Calibration,
) -> Votes:
    """Weigh the neighbours, and the memory against the model.

    `log_probs` are the model's for the neighbours' tokens, and -inf where a token is banned.
    """
    unusable = neighbours.distances.isinf() | log_probs.isneginf()
    # A token that the model liked in the neighbour's sentence but not here belongs to what differs
    # between the two, such as a number. One that it doubted in both is the memory's own wording.
    surprise = (neighbours.log_probs - log_probs).clamp(min=0)
    log_votes = (
        calibration.bias
        - calibration.distance * neighbours.distances.sqrt() / unit
        + calibration.similarity * neighbours.similarity
        - calibration.surprise * surprise
    ).masked_fill(unusable, -torch.inf)

    scores = log_votes
    if settings.temperature is not None:
        scores = (-neighbours.distances / settings.temperature).masked_fill(unusable, -torch.inf)
    weight = settings.weight * (~unusable).any(dim=-1, keepdim=True)
    if settings.gate:
        weight = weight * gate[:, None, None] * log_votes.logsumexp(dim=-1, keepdim=True).sigmoid()
    return Votes(scores.softmax(dim=-1).nan_to_num(0.0), weight)
