"""Mask-Predict (Ghazvininejad et al., 2019) and MaskRepeat-Predict (Cheng and Zhang, 2022)."""

from collections.abc import Container

import torch

from .canvas import Canvas, ParallelModel
from .decoding import COLLAPSES, Decoding, Plan
from .masks import select_masks
from .refinement import DecodingState, StopRule, refine
from .source import Source


def mask_predict(
    model: ParallelModel,
    source: Source,
    canvas: Canvas,
    plan: Plan,
    repeat_steps: Container[int] = (),
    stop_rule: StopRule | None = None,
) -> None:
    """Fill the canvas in passes that each predict the least likely tokens again.

    In `repeat_steps`, which count from 0, the repeated ones come first.
    """

    def masks(state: DecodingState) -> torch.Tensor:
        step, fewest = state.passes, model.config.conventions.min_masks
        return select_masks(
            state.tokens, state.log_probs, state.free, step, state.max_passes, step in repeat_steps, fewest
        )

    refine(model, source, canvas, plan, masks, stop_rule)


def mask_repeat_predict(model: ParallelModel, source: Source, canvas: Canvas, plan: Plan) -> None:
    """Mask repeats first in the second half of the passes.

    Variant A does so in all of them, and F in the first half. W does not stop early, and L stops late.
    """
    half, end, variant = plan.max_passes // 2, plan.max_passes, plan.variant or ""
    repeat_steps = {"A": range(end), "F": range(half)}.get(variant, range(half, end))
    stop_rule = {"W": None, "L": _settled_late}.get(variant, _unchanged)
    mask_predict(model, source, canvas, plan, repeat_steps, stop_rule)


def _unchanged(state: DecodingState) -> torch.Tensor:
    return ~state.changed.any(dim=1)


def _settled_late(state: DecodingState) -> torch.Tensor:
    """An early pass masks nearly everything, so that it changes nothing proves little."""
    return _unchanged(state) & (state.passes > state.max_passes // 2)


ONE_PASS = Decoding(mask_predict, needs=None, default_passes=1, has_fixed_passes=True)
CTC = Decoding(mask_predict, COLLAPSES, default_passes=1, has_fixed_passes=True, has_lengths=False)
MASK_PREDICT = Decoding(mask_predict)
MASK_REPEAT_PREDICT = Decoding(mask_repeat_predict, variants=("W", "A", "F", "L"))
