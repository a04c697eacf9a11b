"""Two-pass n-gram kNN decoding for parallel models, from "N-Gram Nearest Neighbor Machine Translation"."""

import torch

from ..retrieval.retriever import Retrieval
from ..retrieval.states import pool_ngrams
from .canvas import Canvas, EncodedSource, ParallelModel


def second_pass(model: ParallelModel, source: EncodedSource, canvas: Canvas) -> torch.Tensor:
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
    model: ParallelModel, source: EncodedSource, canvas: Canvas, retrieval: Retrieval, ngram: int
) -> None:
    """Each position averages the interpolations of the up to n windows that cover it."""
    rows, width = canvas.tokens.shape
    by_sentence = (len(retrieval.gate), -1)

    def regrouped(tensor: torch.Tensor) -> torch.Tensor:  # [rows, positions] -> [sentences, queries]
        return tensor.reshape(*by_sentence, *tensor.shape[2:])

    log_probs = last_log_probs(model, canvas)
    neighbours = retrieval.search(regrouped(pool_ngrams(second_pass(model, source, canvas), ngram)))
    votes = retrieval.votes(neighbours, regrouped(log_probs).gather(-1, neighbours.tokens[..., 0]))
    # The window that ends at a position is at that position's index.
    is_window = (canvas.tokens != model.config.pad_token_id).float()[..., None]
    weights = votes.weight.view(rows, width, 1) * is_window
    masses = weights * votes.shares.view(rows, width, -1)
    tokens = neighbours.tokens.view(rows, width, *neighbours.tokens.shape[2:])

    voted, model_share, windows = (
        torch.zeros_like(log_probs),
        torch.zeros_like(weights),
        torch.zeros_like(weights),
    )
    for offset in range(min(ngram, width)):
        covered, earlier = slice(width - offset), tokens[:, offset:, :, offset]
        voted[:, covered].scatter_add_(-1, earlier.clamp(min=0), masses[:, offset:] * (earlier >= 0))
        model_share[:, covered] += (is_window - weights)[:, offset:]
        windows[:, covered] += is_window[:, offset:]
    mixed = voted.addcmul_(model_share, log_probs.exp()).masked_fill_(log_probs.isneginf(), -1.0)
    totals, best = mixed.max(dim=-1)
    canvas.tokens = torch.where(canvas.free, best, canvas.tokens)
    canvas.log_probs = torch.where(canvas.free, (totals / windows[..., 0]).log(), 0.0)
    canvas.passes += 1
