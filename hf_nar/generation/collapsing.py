"""Decoding under CTC: one pass over a wide canvas, whose repeats are merged and whose blanks are dropped.

The blank is </s>. Bans, processors and a memory's n-grams all go by the tokens that are left.
"""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch.nn import functional

from ..retrieval.retriever import Retrieval
from .canvas import Canvas, ParallelModel
from .hypotheses import Hypotheses
from .masks import continues_run, stray_repeats
from .options import Options
from .ranking import Ranker
from .source import Source
from .steering import Steering


def blank_canvas(config: Any, widths: torch.Tensor) -> torch.Tensor:
    """For each width a row of so many masks, and then padding."""
    is_real = torch.arange(int(widths.max()), device=widths.device) < widths[:, None]
    return torch.where(is_real, config.mask_token_id, config.pad_token_id)


def writes(tokens: torch.Tensor, blank_id: int, pad_id: int) -> torch.Tensor:
    """The positions at which a token begins."""
    is_token = (tokens != blank_id) & (tokens != pad_id)
    return is_token & ~continues_run(tokens, is_token)


@dataclass(frozen=True)
class CollapsedHypotheses(Hypotheses):
    """A canvas with one row for each sentence, whose width follows from its source's length alone."""

    @classmethod
    def blank(
        cls, model: Any, source: Source, input_ids: torch.Tensor | None, options: Options
    ) -> "Hypotheses":
        config, widths = model.config, model.config.canvas_widths(source.real.sum(dim=1))
        canvas = Canvas.blank(config, widths - 1, options.needs_states, options.needs_history)
        if steering := options.steering(config):
            banned = [token for token in steering.banned if token != config.eos_token_id]
            settings: dict[str, Any] = vars(steering) | {"banned": banned, "blank_id": config.eos_token_id}
            canvas.steering = _CollapsedSteering(**settings)
        ranker = Ranker(sources=None if input_ids is None or config.source_vocab_size else source.input_ids)
        return cls(config, options, source, canvas, ranker)

    def written(self) -> torch.Tensor:
        return writes(self.canvas.tokens, self.config.eos_token_id, self.config.pad_token_id)

    def stray_repeats(self) -> torch.Tensor:
        written = self.written()
        order = (~written).argsort(dim=1, stable=True)
        found = stray_repeats(
            self.canvas.tokens.gather(1, order), written.gather(1, order), self.ranker.sources
        )
        return found.scatter(1, order, found)

    def steered(self, model: ParallelModel, retrieval: Retrieval, rival: Source | None) -> "Hypotheses":
        """The hypotheses after the memory's vote on every position, so that a blank can become a token too.

        An n-gram's earlier tokens have no fixed positions, so they are part of the query and cast no vote.
        """
        written, is_blank = self.written(), self.canvas.tokens == self.config.eos_token_id

        def search(states: torch.Tensor) -> Any:
            return retrieval.search(_with_earlier_tokens(states, written, is_blank, retrieval.ngram))

        return super().steered(model, replace(retrieval, search=search, ngram=1), rival)


def _with_earlier_tokens(
    states: torch.Tensor, written: torch.Tensor, is_blank: torch.Tensor, ngram: int
) -> torch.Tensor:
    """The mean of each state and those that wrote the ngram - 1 tokens before its own."""
    starts = (~written).argsort(dim=1, stable=True)
    earlier = written.cumsum(dim=1) - (~is_blank).long()
    total, rows = states, torch.arange(len(states), device=states.device)[:, None]
    for back in range(1, ngram):
        positions = starts.gather(1, (earlier - back).clamp(min=0))
        total = total + states[rows, positions] * (earlier >= back)[..., None]
    return total / (earlier.clamp(0, ngram - 1) + 1)[..., None]


@dataclass(frozen=True)
class _CollapsedSteering(Steering):
    """Steering that sees each row's tokens so far collapsed, and padded on the left with the start token."""

    blank_id: int

    def scores(self, tokens: torch.Tensor, position: int, log_probs: torch.Tensor) -> torch.Tensor:
        before = functional.pad(tokens[:, :position], (1, 0), value=self.start_id)
        kept = writes(before, self.blank_id, self.start_id)
        written = before.masked_fill(~kept, self.start_id).gather(1, kept.argsort(dim=1, stable=True))
        written = written[:, -1 - int(kept.sum(dim=1).max()) :]
        scores = log_probs.clone()
        scores[:, list(self.banned)] = -torch.inf
        openings = ((self.start_id, token) for token in self.banned_before)
        for *start, last in (*self.banned_phrases, *openings):
            if len(start) <= written.shape[1]:
                completes = (written[:, -len(start) :] == written.new_tensor(start)).all(dim=1)
                scores[completes & (before[:, -1] != last), last] = -torch.inf
        return self.processed(written, scores, log_probs)
