"""Two-pass n-gram kNN decoding for parallel models, from "N-Gram Nearest Neighbor Machine Translation"."""

from collections.abc import Sequence
from typing import NamedTuple

import torch

from ..retrieval.ngrams import pool_ngrams
from ..retrieval.retriever import Retrieval
from ..retrieval.votes import Voters, Votes
from .canvas import Canvas, ParallelModel
from .contrast import contrast_bonus
from .source import Source

# Under weight 1, a processor that bans every neighbour's token would otherwise leave none.
_MIN_MODEL_SHARE = 1e-10


class MemoryPass(NamedTuple):
    """What the memory's pass found for each row of a canvas."""

    neighbours: Voters
    scores: torch.Tensor | None  # over the vocabulary, if they are wanted

    def select(self, rows: torch.Tensor) -> "MemoryPass":
        neighbours = Voters(*(tensor[rows] for tensor in self.neighbours))
        return MemoryPass(neighbours, None if self.scores is None else self.scores[rows])


def second_pass(model: ParallelModel, source: Source, canvas: Canvas) -> torch.Tensor:
    """The states of a pass that sees the whole hypothesis."""
    return model.decode(canvas.tokens, torch.ones_like(canvas.free), source).float()


def last_log_probs(model: ParallelModel, canvas: Canvas) -> torch.Tensor:
    """Each position's distribution when it was last predicted.

    The second pass's would not do: CMLM and GLAT get no loss where the token is visible.
    """
    assert canvas.states is not None
    log_probs = model.token_log_probs(canvas.states)
    given = ~canvas.free
    log_probs[given] = -torch.inf
    log_probs[given, canvas.tokens[given]] = 0.0
    return log_probs


def query_states(model: ParallelModel, source: Source, canvas: Canvas, key_pass: str) -> torch.Tensor:
    """The states by which a hypothesis finds keys of the given kind."""
    assert canvas.states is not None
    if key_pass == "first":
        return canvas.states
    second = second_pass(model, source, canvas)
    return (canvas.states + second) / 2 if key_pass == "mixed" else second


def follow_memory(
    model: ParallelModel,
    source: Source,
    canvas: Canvas,
    retrieval: Retrieval,
    rival: Source | None = None,
    keeps_scores: bool = False,
) -> MemoryPass:
    """Let the memory vote on each position, and with a `rival` favour what only the source explains.

    The sources have a row for each sentence. Its candidates take turns, as each needs the whole vocabulary.
    """
    turns = torch.arange(len(canvas.tokens), device=canvas.tokens.device).view(len(source.real), -1).T
    voters, scores = [], []
    for rows in turns:
        some = canvas.select(rows)
        mixture, found = _vote(model, source, some, retrieval, rival)
        log_probs, tokens = mixture.best()
        if some.steering:
            where = some.free.nonzero(as_tuple=True)
            log_probs[where], tokens[where] = some.steering.choose(some.tokens, where, mixture.dense()[where])
        canvas.place(rows, tokens, log_probs)
        voters.append(found)
        scores += [mixture.dense()] if keeps_scores else []

    def in_row_order(tensors: Sequence[torch.Tensor]) -> torch.Tensor:
        return torch.stack(list(tensors), dim=1).flatten(0, 1)

    joined = Voters(*map(in_row_order, zip(*voters, strict=True)))
    return MemoryPass(joined, in_row_order(scores) if scores else None)


def _vote(
    model: ParallelModel, source: Source, canvas: Canvas, retrieval: Retrieval, rival: Source | None
) -> tuple["Mixture", Voters]:
    log_probs, real = last_log_probs(model, canvas), canvas.tokens != model.config.pad_token_id
    assert retrieval.key_pass is not None
    neighbours = retrieval.search(
        pool_ngrams(query_states(model, source, canvas, retrieval.key_pass), retrieval.ngram)
    )
    if canvas.steering:  # a neighbour whose token is banned does not vote
        log_probs[..., list(canvas.steering.banned)] = -torch.inf
    votes = retrieval.votes(neighbours, log_probs.gather(-1, neighbours.tokens[..., 0]))
    bonus = None
    if rival is not None:  # with every token hidden, each position can only go by the source
        own, theirs = (model.decode(canvas.tokens, ~canvas.free, one) for one in (source, rival))
        bonus = contrast_bonus(model.token_log_probs(own), model.token_log_probs(theirs))
    mixture = mix_windows(
        log_probs, canvas.tokens, real, neighbours.tokens[..., : retrieval.ngram], votes, bonus
    )
    return mixture, Voters.of(neighbours, votes, ~real[..., None])


class Mixture(NamedTuple):
    """Each position's probabilities after the votes. Tensors are [rows, positions, ...]."""

    tokens: torch.Tensor  # the model's choice and the neighbours', of which alone one can be the best
    probabilities: torch.Tensor  # theirs, and -1 for one that is banned
    log_probs: torch.Tensor  # the model's, over the vocabulary
    log_factors: tuple[torch.Tensor, ...]  # what the probability of any other token is multiplied by

    def best(self) -> tuple[torch.Tensor, torch.Tensor]:
        """Each position's best log-probability and token."""
        probabilities, places = self.probabilities.max(dim=-1, keepdim=True)
        return probabilities.log()[..., 0], self.tokens.gather(-1, places)[..., 0]

    def dense(self) -> torch.Tensor:
        """The log-probabilities of the whole vocabulary."""
        others = sum(self.log_factors, self.log_probs)
        return others.scatter_reduce(-1, self.tokens, self.probabilities.clamp(min=0).log(), "amax")


def mix_windows(
    log_probs: torch.Tensor,
    likeliest: torch.Tensor,
    real: torch.Tensor,
    ngrams: torch.Tensor,
    votes: Votes,
    bonus: torch.Tensor | None = None,
) -> Mixture:
    """Each position's probabilities, averaging the up to n windows that cover it."""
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
    windows = torch.stack([covering(is_window, i) for i in offsets]).sum(dim=0).clamp(min=1)
    model_share = sum(covering(is_window - weights, i) for i in offsets) / windows
    mixed, factors = (
        voted / windows + own.exp() * model_share,
        [model_share.clamp(min=_MIN_MODEL_SHARE).log()],
    )
    if bonus is not None:
        mixed, factors = mixed * bonus.gather(-1, tokens).exp(), [*factors, bonus]
    return Mixture(tokens, mixed.masked_fill(own.isneginf(), -1.0), log_probs, tuple(factors))
