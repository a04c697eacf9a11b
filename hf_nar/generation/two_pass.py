"""Two-pass n-gram kNN decoding for parallel models, from "N-Gram Nearest Neighbor Machine Translation"."""

import torch

from ..retrieval.ngrams import pool_ngrams
from ..retrieval.retriever import Retrieval
from ..retrieval.votes import Votes
from .canvas import Canvas, ParallelModel
from .contrast import contrast_bonus
from .source import Source


def second_pass(model: ParallelModel, source: Source, canvas: Canvas) -> torch.Tensor:
    """The states of a pass that sees the whole hypothesis. They serve as keys and as queries."""
    return model.decode(canvas.tokens, torch.ones_like(canvas.free), source).float()


def last_log_probs(model: ParallelModel, canvas: Canvas) -> torch.Tensor:
    """Each position's distribution when it was last predicted.

    The second pass's would not do: CMLM and GLAT get no loss where the token is visible.
    """
    assert canvas.states is not None
    log_probs = model.token_log_probs(canvas.states)
    log_probs[~canvas.free] = -torch.inf
    log_probs[..., model.config.eos_token_id].masked_fill_(~canvas.free, 0.0)
    return log_probs


def apply_neighbours(
    model: ParallelModel,
    source: Source,
    canvas: Canvas,
    retrieval: Retrieval,
    ngram: int,
    rival: Source | None = None,
) -> None:
    """Let the memory vote on each position, and with a `rival` favour what only the source explains."""

    def by_sentence(tensor: torch.Tensor) -> torch.Tensor:  # [rows, positions] -> [sentences, queries]
        return tensor.reshape(len(retrieval.gate), -1, *tensor.shape[2:])

    log_probs = last_log_probs(model, canvas)
    neighbours = retrieval.search(by_sentence(pool_ngrams(second_pass(model, source, canvas), ngram)))
    votes = retrieval.votes(neighbours, by_sentence(log_probs).gather(-1, neighbours.tokens[..., 0]))
    real = canvas.tokens != model.config.pad_token_id
    bonus = None
    if rival is not None:  # with every token hidden, each position can only go by the source
        bonus = contrast_bonus(
            *(
                model.token_log_probs(model.decode(canvas.tokens, ~canvas.free, one))
                for one in (source, rival)
            )
        )
    best, scores = mix_windows(log_probs, canvas.tokens, real, neighbours.tokens[..., :ngram], votes, bonus)
    canvas.tokens = torch.where(canvas.free, best, canvas.tokens)
    canvas.log_probs = torch.where(canvas.free, scores, 0.0)
    canvas.passes += 1


def mix_windows(
    log_probs: torch.Tensor,
    likeliest: torch.Tensor,
    real: torch.Tensor,
    ngrams: torch.Tensor,
    votes: Votes,
    bonus: torch.Tensor | None = None,
) -> tuple[torch.Tensor, torch.Tensor]:
    """Each position's best token and its log-probability, averaging the up to n windows that cover it.

    Only the model's `likeliest` token or a neighbour's can win, so no other is scored.
    """
    rows, width = real.shape
    # The window that ends at a position is at that position's index.
    ngrams, is_window = ngrams.reshape(rows, width, *ngrams.shape[2:]), real.float()[..., None]
    weights = votes.weight.reshape(rows, width, 1) * is_window
    masses = weights * votes.shares.reshape(rows, width, -1)
    offsets = range(min(ngrams.shape[-1], width))

    def covering(tensor: torch.Tensor, offset: int) -> torch.Tensor:
        return torch.nn.functional.pad(tensor[:, offset:], (0, 0, 0, offset))

    tokens = torch.cat([likeliest[..., None], *(covering(ngrams[..., i], i) for i in offsets)], dim=-1)
    masses = torch.cat([torch.zeros_like(weights), *(covering(masses, i) for i in offsets)], dim=-1)
    masses, tokens = masses * (tokens >= 0), tokens.clamp(min=0)
    voted = torch.zeros_like(log_probs).scatter_add_(-1, tokens, masses).gather(-1, tokens)
    own = log_probs.gather(-1, tokens)
    mixed = voted + own.exp() * sum(covering(is_window - weights, i) for i in offsets)
    if bonus is not None:
        mixed = mixed * bonus.gather(-1, tokens).exp()
    totals, best = mixed.masked_fill(own.isneginf(), -1.0).max(dim=-1, keepdim=True)
    windows = sum(covering(is_window, i) for i in offsets)
    return tokens.gather(-1, best)[..., 0], (totals / windows).log()[..., 0]
