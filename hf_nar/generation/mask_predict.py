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
    repeat_steps: Container[int] = (),
    stop_early: bool = False,
    rivals: int = 1,
    score: Ranking = Canvas.mean_log_probs,
) -> None:
    """Repeats are masked first in `repeat_steps`. With `stop_early`, a row ends when it stops changing.

    Of each `rivals` adjacent rows only the best is wanted, so the worst are given up on the way.
    """
    rows = torch.arange(len(canvas.tokens), device=canvas.tokens.device)
    for step in range(steps):
        masked = canvas.free[rows]
        if step > 0:
            tokens, least = canvas.tokens[rows], model.config.conventions.least_masks
            masked = select_masks(
                tokens, canvas.log_probs[rows], masked, step, steps, step in repeat_steps, least
            )
            masked |= (
                tokens == model.config.mask_token_id
            )  # where it is <unk>, the model may have predicted it
        changed = canvas.predict(model, source, rows, masked, ~masked)
        if step == steps - 1 or not (stop_early or rivals > 1):
            continue
        alive = changed if stop_early else torch.ones_like(changed)
        if rivals > 1:
            share = _SHARE_IN_LAST_PASS if 2 <= step == steps - 2 else _SHARE_KEPT
            kept = max(2, round(share * rivals))
            alive &= ~_give_up_all_but(kept, canvas, score(canvas).view(-1, rivals))[rows]
        going_on = alive.nonzero()[:, 0]
        if not len(going_on):
            break
        if len(going_on) < len(rows):
            rows, source = rows[going_on], source.select(going_on)


def _give_up_all_but(kept: int, canvas: Canvas, scores: torch.Tensor) -> torch.Tensor:
    given_up = (ranks(-scores) >= kept).flatten()
    canvas.log_probs.masked_fill_(given_up[:, None], -torch.inf)  # unfinished, so it must not win
    return given_up
