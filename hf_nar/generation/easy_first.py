"""Parallel Easy-First (Kasai et al., 2020) and MaskRepeat-Easy-First (Cheng and Zhang, 2022)."""

from dataclasses import replace
from functools import partial

import torch

from .canvas import Canvas, ParallelModel
from .decoding import OWN_VIEWS, Decoding, Plan
from .masks import ranks, repeats
from .source import Source


def easy_first(
    model: ParallelModel, source: Source, canvas: Canvas, plan: Plan, demote_repeats: bool
) -> None:
    """Fill the canvas in passes that predict every token from those that the first pass was surer of.

    A sentence's candidates stop together once the best of them stops changing.
    """
    rows = torch.arange(len(canvas.tokens), device=canvas.tokens.device)
    canvas.predict(model, source, rows, canvas.free, ~canvas.free)

    last = canvas.tokens.shape[1]
    order = ranks(-canvas.log_probs).masked_fill(~canvas.free, -1)
    demoted = torch.zeros_like(canvas.free)
    if demote_repeats:
        _, demoted = repeats(canvas.tokens, canvas.log_probs, canvas.free)
        order = order.masked_fill(demoted, last)  # all equal, so that no token sees any of them
    for step in range(1, plan.max_passes):
        visible = order[rows, None, :] < order[rows, :, None]  # [rows, position that looks, position seen]
        changed = canvas.predict(model, source, rows, canvas.free[rows], visible).any(dim=1)
        if step == 1:
            order = torch.where(demoted, last + ranks(-canvas.log_probs), order)

        # DisCo's code counts </s> in the final ranking, but not in choosing whose change to wait for.
        best = plan.ranker.scores(canvas)[rows].view(-1, plan.candidates).argmax(dim=1, keepdim=True)
        going_on = (
            changed.view(-1, plan.candidates)
            .gather(1, best)
            .expand(-1, plan.candidates)
            .flatten()
            .nonzero()[:, 0]
        )
        if not len(going_on):
            break
        if len(going_on) < len(rows):
            rows, source = rows[going_on], source.select(going_on)


EASY_FIRST = Decoding(
    partial(easy_first, demote_repeats=False), OWN_VIEWS, default_passes=10, scored_given_tokens=1
)
MASK_REPEAT_EASY_FIRST = replace(EASY_FIRST, refine=partial(easy_first, demote_repeats=True))
