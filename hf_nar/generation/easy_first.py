"""Parallel Easy-First (Kasai et al., 2020) and MaskRepeat-Easy-First (Cheng and Zhang, 2022)."""

import torch

from .canvas import Canvas, EncodedSource, ParallelModel
from .masks import ranks, repeats
from .ranking import Ranking


def easy_first(
    model: ParallelModel,
    source: EncodedSource,
    canvas: Canvas,
    steps: int,
    candidates: int,
    demote_repeats: bool,
    score: Ranking,
) -> None:
    """Each pass predicts every token from those that the first pass was surer of.

    A sentence has `candidates` adjacent rows, and they stop together once the best of them stops changing.
    """
    rows = torch.arange(len(canvas.tokens), device=canvas.tokens.device)
    canvas.predict(model, source, rows, canvas.free, ~canvas.free)

    last = canvas.tokens.shape[1]
    order = ranks(-canvas.log_probs).masked_fill(~canvas.free, -1)
    demoted = torch.zeros_like(canvas.free)
    if demote_repeats:
        _, demoted = repeats(canvas.tokens, canvas.log_probs, canvas.free)
        order = order.masked_fill(demoted, last)  # all equal, so that no token sees any of them
    for step in range(1, steps):
        visible = order[rows, None, :] < order[rows, :, None]  # [rows, position that looks, position seen]
        changed = canvas.predict(model, source, rows, canvas.free[rows], visible)
        if step == 1:
            order = torch.where(demoted, last + ranks(-canvas.log_probs), order)

        best = score(canvas)[rows].view(-1, candidates).argmax(dim=1, keepdim=True)
        going_on = (
            changed.view(-1, candidates).gather(1, best).expand(-1, candidates).flatten().nonzero()[:, 0]
        )
        if not len(going_on):
            break
        if len(going_on) < len(rows):
            rows, source = rows[going_on], source.select(going_on)
