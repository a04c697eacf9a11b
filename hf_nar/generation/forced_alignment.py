"""Laying given translations on a CTC model's canvas, where its own pass likes them best."""

from typing import Any, NamedTuple

import torch

from .alignments import IMPOSSIBLE, Spelling
from .canvas import Canvas
from .collapsing import blank_canvas, writes
from .source import Source


class ForcedAlignment(NamedTuple):
    """A model's pass over a blank canvas, and the labels' likeliest alignment to it."""

    canvas: Canvas  # the model's own, with its states
    log_probs: torch.Tensor  # [rows, positions, vocabulary]
    tokens: torch.Tensor  # the labels with blanks and repeats
    emitted: torch.Tensor  # their log-probabilities
    # The number of the label that each position is part of. A blank goes with the next one, as a word that
    # was left out would show there in an autoregressive model.
    owners: torch.Tensor
    anchors: torch.Tensor  # for each label, the position that stands for it

    @classmethod
    def of(cls, model: Any, source: Source, labels: torch.Tensor) -> "ForcedAlignment":
        config = model.config
        spelling = Spelling.of(labels, config.eos_token_id, config.pad_token_id)
        blank = roomy_canvas(config, source, spelling)
        real = blank != config.pad_token_id
        states = model.decode(blank, ~real, source)
        log_probs = model.token_log_probs(states)
        best, own = log_probs.max(dim=2)
        passes = torch.ones_like(spelling.lengths)
        canvas = Canvas(own.where(real, blank), real, best * real, passes, states.float())
        tokens = spelling.aligned(log_probs, real).where(real, blank)
        is_blank = tokens == config.eos_token_id
        counts = writes(tokens, config.eos_token_id, config.pad_token_id).cumsum(dim=1)
        owners = (counts - (~is_blank).long()).clamp(min=0)
        emitted = log_probs.gather(2, tokens[..., None])[..., 0].clamp(min=IMPOSSIBLE) * real

        # A token's anchor is where it begins. That of </s> is the blank that the model doubts most.
        numbers = torch.arange(labels.shape[1], device=labels.device)
        starts = (counts[:, None] <= numbers[:, None]).sum(dim=2).minimum(real.sum(dim=1, keepdim=True) - 1)
        doubted = emitted.masked_fill(~is_blank, 1.0).argmin(dim=1, keepdim=True)
        is_end = (labels == config.eos_token_id) & is_blank.any(dim=1, keepdim=True)
        return cls(canvas, log_probs, tokens, emitted, owners, torch.where(is_end, doubted, starts))

    def label_log_probs(self) -> torch.Tensor:
        """The alignment's log-probability, shared out among the labels."""
        return self.emitted.new_zeros(self.anchors.shape).scatter_add_(1, self.owners, self.emitted)

    def by_label(self, by_position: torch.Tensor) -> torch.Tensor:
        rows = torch.arange(len(self.anchors), device=self.anchors.device)
        return by_position[rows[:, None], self.anchors]


def roomy_canvas(config: Any, source: Source, spelling: Spelling) -> torch.Tensor:
    """The blank canvas, made wider for a target that would not fit on it."""
    widths = config.canvas_widths(source.real.sum(dim=1)).maximum(spelling.widths)
    return blank_canvas(config, widths.clamp(max=config.max_position_embeddings))
