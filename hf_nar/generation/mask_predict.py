"""Mask-Predict (Ghazvininejad et al., 2019) and MaskRepeat-Predict (Cheng and Zhang, 2022)."""

from collections.abc import Container

import torch

from .canvas import Canvas, EncodedSource, ParallelModel
from .masks import ranks, select_masks
from .ranking import Ranking

# Of five lengths, three go on after the first pass, and two into the last. docs/speed.md has the cost.
_SHARE_KEPT = 0.6
_SHARE_IN_LAST_PASS = 0.4


def mask_predict(
    model: ParallelModel,
    source: EncodedSource,
    canvas: Canvas,
    steps: int,
    candidates: int,
    repeat_steps: Container[int],
    stop_early: bool,
    prune: bool,
    score: Ranking,
) -> None:
    """Repeats are masked first in `repeat_steps`. A sentence has `candidates` adjacent rows.

    With `stop_early` they end together, once none changes: a row that ended alone would be ranked by
    probabilities from more masks than its rivals had. With `prune`, the worst are given up on the way.
    """
    rows = torch.arange(len(canvas.tokens), device=canvas.tokens.device)
    for step in range(steps):
        masked = canvas.free[rows]
        if step > 0:
            tokens, least = canvas.tokens[rows], model.config.conventions.min_masks
            masked = select_masks(
                tokens, canvas.log_probs[rows], masked, step, steps, step in repeat_steps, least
            )
            masked |= (
                tokens == model.config.mask_token_id
            )  # where it is <unk>, the model may have predicted it
        changed = canvas.predict(model, source, rows, masked, ~masked)
        if step == steps - 1 or not (stop_early or prune):
            continue
        alive = _with_siblings(changed, rows, canvas, candidates) if stop_early else torch.ones_like(changed)
        if prune:
            share = _SHARE_IN_LAST_PASS if 2 <= step == steps - 2 else _SHARE_KEPT
            kept = max(2, round(share * candidates))
            alive &= ~_give_up_all_but(kept, canvas, score(canvas).view(-1, candidates))[rows]
        going_on = alive.nonzero()[:, 0]
        if not len(going_on):
            break
        if len(going_on) < len(rows):
            rows, source = rows[going_on], source.select(going_on)


def _with_siblings(chosen: torch.Tensor, rows: torch.Tensor, canvas: Canvas, candidates: int) -> torch.Tensor:
    """Which of `rows` share a sentence with a chosen one."""
    everywhere = chosen.new_zeros(len(canvas.tokens)).index_put_((rows,), chosen)
    return everywhere.view(-1, candidates).any(dim=1)[rows // candidates]


def _give_up_all_but(kept: int, canvas: Canvas, scores: torch.Tensor) -> torch.Tensor:
    given_up = (ranks(-scores) >= kept).flatten()
    canvas.log_probs.masked_fill_(given_up[:, None], -torch.inf)  # unfinished, so it must not win
    return given_up
