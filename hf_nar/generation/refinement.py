"""The loop of every decoding that masks some tokens and predicts them again."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import torch

from .canvas import Canvas, ParallelModel
from .decoding import Plan
from .masks import lowest, ranks
from .source import Source

# Of five lengths, three go on after the first pass, and two into the last. docs/speed.md has the cost.
_SHARE_KEPT = 0.6
_SHARE_IN_LAST_PASS = 0.4


@dataclass(frozen=True)
class DecodingState:
    """The hypotheses that are still being refined, after a pass. Each tensor is [rows, positions].

    Args:
        tokens: A row's tokens, then </s>, then padding.
        log_probs: Each token's, from the pass that last predicted it, and 0 where it is not `free`.
        free: The positions that may be predicted: not </s>, padding, or what a draft gave.
        changed: The positions whose token the last pass changed.
        passes: How many passes are done, from 1.
        max_passes: The call's `num_iterations`.
    """

    tokens: torch.Tensor
    log_probs: torch.Tensor
    free: torch.Tensor
    changed: torch.Tensor
    passes: int
    max_passes: int

    def least_likely(self, counts: torch.Tensor) -> torch.Tensor:
        """In each row, its `counts` least likely free positions."""
        return lowest(self.log_probs, self.free, counts)


MaskRule = Callable[[DecodingState], torch.Tensor]  # which positions the next pass predicts
StopRule = Callable[[DecodingState], torch.Tensor]  # which rows need no more passes


def refine(
    model: ParallelModel,
    source: Source,
    canvas: Canvas,
    plan: Plan,
    mask_rule: MaskRule,
    stop_rule: StopRule | None = None,
) -> None:
    """Predict every free position, and then in each pass those that `mask_rule` picks.

    A sentence's candidates end together, once `stop_rule` holds for all: one that ended alone would be
    ranked by probabilities from more masks than its rivals had.
    """
    rows, masked = torch.arange(len(canvas.tokens), device=canvas.tokens.device), canvas.free
    for passes in range(1, plan.max_passes):
        changed = canvas.predict(model, source, rows, masked, ~masked)
        tokens, log_probs, free = canvas.tokens[rows], canvas.log_probs[rows], canvas.free[rows]
        state = DecodingState(tokens, log_probs, free, changed, passes, plan.max_passes)
        if stop_rule or plan.prunes:
            going_on = _going_on(model, canvas, plan, rows, state, stop_rule).nonzero()[:, 0]
            if not len(going_on):
                return
            if len(going_on) < len(rows):
                rows, source, state = rows[going_on], source.select(going_on), _selected(state, going_on)
        masked = _checked(mask_rule(state), state.tokens.shape, "mask")
        # Where the mask is <unk>, the model may have predicted it.
        masked = state.free & (masked | (state.tokens == model.config.mask_token_id))
    canvas.predict(model, source, rows, masked, ~masked)


def _going_on(
    model: ParallelModel,
    canvas: Canvas,
    plan: Plan,
    rows: torch.Tensor,
    state: DecodingState,
    stop_rule: StopRule | None,
) -> torch.Tensor:
    alive = torch.ones_like(rows, dtype=torch.bool)
    if stop_rule:
        unfinished = ~_checked(stop_rule(state), rows.shape, "stop")
        everywhere = alive.new_zeros(len(canvas.tokens)).index_put_((rows,), unfinished)
        alive = everywhere.view(-1, plan.candidates).any(dim=1)[rows // plan.candidates]
    if plan.prunes:
        share = _SHARE_IN_LAST_PASS if 3 <= state.passes == plan.max_passes - 1 else _SHARE_KEPT
        scores = plan.ranker.scores(canvas, model.config.conventions.scored_given_tokens)
        given_up = ranks(-scores.view(-1, plan.candidates)).flatten() >= max(
            2, round(share * plan.candidates)
        )
        canvas.log_probs.masked_fill_(given_up[:, None], -torch.inf)  # unfinished, so it must not win
        alive &= ~given_up[rows]
    return alive


def _selected(state: DecodingState, rows: torch.Tensor) -> DecodingState:
    tensors: dict[str, Any] = {
        name: value[rows] for name, value in vars(state).items() if torch.is_tensor(value)
    }
    return replace(state, **tensors)


def _checked(answer: torch.Tensor, shape: torch.Size, kind: str) -> torch.Tensor:
    if not torch.is_tensor(answer) or answer.dtype != torch.bool or answer.shape != shape:
        given = (
            f"{answer.dtype} of {list(answer.shape)}" if torch.is_tensor(answer) else type(answer).__name__
        )
        raise ValueError(f"A {kind} rule must return a tensor of torch.bool of {list(shape)}, not {given}.")
    return answer
