"""The hypotheses that parallel decoding works on, and the one step that all its algorithms share."""

from dataclasses import dataclass
from typing import Any, NamedTuple, Protocol

import torch

from .source import Source
from .steering import Steering


class ParallelModel(Protocol):
    """What decoding needs of a model."""

    config: Any

    def encode(self, input_ids: torch.Tensor, real: torch.Tensor) -> Source: ...

    def decode(self, tokens: torch.Tensor, visible: torch.Tensor, source: Source) -> torch.Tensor: ...

    def token_log_probs(self, states: torch.Tensor) -> torch.Tensor: ...

    def writable_log_probs(self, states: torch.Tensor) -> torch.Tensor: ...

    def best_tokens(self, states: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]: ...


class Pass(NamedTuple):
    """A record of the canvas after one pass, of the positions that it predicted, and of what it read."""

    tokens: torch.Tensor
    log_probs: torch.Tensor
    masked: torch.Tensor
    read: torch.Tensor  # the tokens before it
    visible: torch.Tensor


@dataclass
class Canvas:
    """The hypotheses being decoded, one to a row: its free positions, then </s>, then padding.

    In a layout that predicts </s>, its position is free too. What a draft gives is not.
    """

    tokens: torch.Tensor
    free: torch.Tensor
    log_probs: torch.Tensor  # of each free token when it was last predicted, and 0 elsewhere
    passes: torch.Tensor
    states: torch.Tensor | None = None  # those that last predicted each token, if they are wanted
    history: list[Pass] | None = None
    steering: Steering | None = None

    @classmethod
    def blank(cls, config: Any, lengths: torch.Tensor, keep_states: bool, keep_history: bool) -> "Canvas":
        beyond = torch.arange(int(lengths.max()) + 1, device=lengths.device) - lengths[:, None]
        ends = torch.where(beyond == 0, config.eos_token_id, config.pad_token_id)
        free = beyond <= 0 if config.conventions.predicts_end else beyond < 0
        return cls(
            tokens=ends.masked_fill(free, config.mask_token_id),
            free=free,
            log_probs=torch.zeros(beyond.shape, device=lengths.device),
            passes=torch.zeros_like(lengths),
            states=torch.zeros(*beyond.shape, config.d_model, device=lengths.device) if keep_states else None,
            history=[] if keep_history else None,
        )

    def start_from(self, draft: torch.Tensor, mask_id: int) -> None:
        self.tokens = draft[:, : self.tokens.shape[1]].to(self.tokens, copy=True)
        self.free = self.tokens == mask_id

    def place(self, rows: torch.Tensor, tokens: torch.Tensor, log_probs: torch.Tensor) -> None:
        """Count a pass that gave `rows` these tokens where they are free. A row given up stays so."""
        free, before = self.free[rows], self.log_probs[rows]
        self.tokens[rows] = torch.where(free, tokens, self.tokens[rows])
        self.log_probs[rows] = torch.where(free & before.isfinite(), log_probs, before)
        self.passes[rows] += 1

    def select(self, rows: torch.Tensor) -> "Canvas":
        return Canvas(
            self.tokens[rows],
            self.free[rows],
            self.log_probs[rows],
            self.passes[rows],
            states=None if self.states is None else self.states[rows],
            history=self.history and [Pass(*(tensor[rows] for tensor in done)) for done in self.history],
            steering=self.steering,
        )

    def mean_log_probs(self, given_tokens: int = 0) -> torch.Tensor:
        """Each hypothesis's mean log-probability. `given_tokens` more count in the mean, as certain."""
        return self.log_probs.sum(dim=1) / (self.lengths + given_tokens)

    @property
    def lengths(self) -> torch.Tensor:
        """The free positions of each row, and 1 for a draft that has none."""
        return self.free.sum(dim=1).clamp(min=1)

    def predict(
        self,
        model: ParallelModel,
        source: Source,
        rows: torch.Tensor,
        masked: torch.Tensor,
        visible: torch.Tensor,
    ) -> torch.Tensor:
        """Predict the `masked` positions of `rows`, and return where their tokens changed.

        `source`, `masked` and `visible` have one row for each of `rows`.
        """
        before = self.tokens[rows]
        # First, because it waits for the device, which can then run the whole pass without a stop.
        row_numbers, positions = masked.nonzero(as_tuple=True)
        states = model.decode(before, visible, source)[row_numbers, positions]
        where = rows[row_numbers], positions
        if self.steering is None:
            log_probs, tokens = model.best_tokens(states)
        else:
            log_probs, tokens = self.steering.choose(self.tokens, where, model.writable_log_probs(states))
        self.tokens[where], self.log_probs[where] = tokens, log_probs
        self.passes[rows] += 1
        if self.states is not None:
            self.states[where] = states.float()
        if self.history is not None:
            self.record(rows, masked, before, visible)
        return self.tokens[rows] != before

    def record(
        self, rows: torch.Tensor, masked: torch.Tensor, read: torch.Tensor, visible: torch.Tensor
    ) -> None:
        """Add a pass over `rows` to the history. Another row counts as read whole, with nothing predicted."""
        assert self.history is not None
        self.history.append(
            Pass(
                self.tokens.clone(),
                self.log_probs.clone(),
                torch.zeros_like(self.free).index_copy(0, rows, masked),
                self.tokens.index_copy(0, rows, read),
                visible.new_ones(len(self.tokens), *visible.shape[1:]).index_copy(0, rows, visible),
            )
        )
