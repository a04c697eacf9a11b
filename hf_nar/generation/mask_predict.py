"""Mask-Predict (Ghazvininejad et al., 2019) and MaskRepeat-Predict (Cheng and Zhang, 2022)."""

from collections.abc import Container

import torch

from .canvas import Canvas, EncodedSource, ParallelModel
from .masks import select_masks


def mask_predict(
    model: ParallelModel,
    source: EncodedSource,
    canvas: Canvas,
    steps: int,
    repeat_steps: Container[int] = (),
    stop_early: bool = False,
) -> None:
    """Repeats are masked first in `repeat_steps`. With `stop_early`, a row ends when it stops changing."""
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
        if stop_early and step < steps - 1 and not changed.all():
            going_on = changed.nonzero()[:, 0]
            if not len(going_on):
                break
            rows, source = rows[going_on], source.select(going_on)
