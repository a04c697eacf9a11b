"""Mask-Predict (Ghazvininejad et al., 2019) and MaskRepeat-Predict (Cheng and Zhang, 2022)."""

from collections.abc import Container

import torch

from .canvas import Canvas, ParallelModel
from .decoding import Decoding, Plan
from .masks import ranks, select_masks
from .source import Source

# Of five lengths, three go on after the first pass, and two into the last. docs/speed.md has the cost.
_SHARE_KEPT = 0.6
_SHARE_IN_LAST_PASS = 0.4


def mask_predict(
    model: ParallelModel,
    source: Source,
    canvas: Canvas,
    plan: Plan,
    repeat_steps: Container[int] = (),
    stop_early: bool = False,
) -> None:
    """Fill the canvas in passes that each predict the least likely tokens again.

    In `repeat_steps` the repeated ones come first.
    With `stop_early` a sentence's candidates end together, once none changes: one that ended alone would be
    ranked by probabilities from more masks than its rivals had.
    """
    steps, candidates, prune, layout = plan.max_passes, plan.candidates, plan.prunes, model.config.conventions
    rows = torch.arange(len(canvas.tokens), device=canvas.tokens.device)
    for step in range(steps):
        masked = canvas.free[rows]
        if step > 0:
            tokens = canvas.tokens[rows]
            masked = select_masks(
                tokens, canvas.log_probs[rows], masked, step, steps, step in repeat_steps, layout.min_masks
            )
            # Where the mask is <unk>, the model may have predicted it.
            masked |= tokens == model.config.mask_token_id
        changed = canvas.predict(model, source, rows, masked, ~masked)
        if step == steps - 1 or not (stop_early or prune):
            continue
        alive = _with_siblings(changed, rows, canvas, candidates) if stop_early else torch.ones_like(changed)
        if prune:
            share = _SHARE_IN_LAST_PASS if 2 <= step == steps - 2 else _SHARE_KEPT
            kept = max(2, round(share * candidates))
            scores = plan.ranker.scores(canvas, layout.scored_given_tokens)
            alive &= ~_give_up_all_but(kept, canvas, scores.view(-1, candidates))[rows]
        going_on = alive.nonzero()[:, 0]
        if not len(going_on):
            break
        if len(going_on) < len(rows):
            rows, source = rows[going_on], source.select(going_on)


def mask_repeat_predict(model: ParallelModel, source: Source, canvas: Canvas, plan: Plan) -> None:
    """Mask repeats first in the second half of the passes.

    Variant A does so in all of them, and F in the first half. W does not stop early.
    """
    half, end = plan.max_passes // 2, plan.max_passes
    repeat_steps = {"A": range(end), "F": range(half)}.get(plan.variant or "", range(half, end))
    mask_predict(model, source, canvas, plan, repeat_steps, stop_early=plan.variant != "W")


def _with_siblings(chosen: torch.Tensor, rows: torch.Tensor, canvas: Canvas, candidates: int) -> torch.Tensor:
    """Which of `rows` share a sentence with a chosen one."""
    everywhere = chosen.new_zeros(len(canvas.tokens)).index_put_((rows,), chosen)
    return everywhere.view(-1, candidates).any(dim=1)[rows // candidates]


def _give_up_all_but(kept: int, canvas: Canvas, scores: torch.Tensor) -> torch.Tensor:
    given_up = (ranks(-scores) >= kept).flatten()
    canvas.log_probs.masked_fill_(given_up[:, None], -torch.inf)  # unfinished, so it must not win
    return given_up


ONE_PASS = Decoding(mask_predict, needs=None, default_passes=1, has_fixed_passes=True)
MASK_PREDICT = Decoding(mask_predict)
MASK_REPEAT_PREDICT = Decoding(mask_repeat_predict, variants=("W", "A", "F"))
