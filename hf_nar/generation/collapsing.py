"""Decoding under CTC: one pass over a wide canvas, whose repeats are merged and whose blanks are dropped."""

from dataclasses import dataclass
from typing import Any

import torch

from .canvas import Canvas
from .hypotheses import Hypotheses
from .masks import continues_run
from .options import Options
from .ranking import Ranker
from .source import Source


def blank_canvas(config: Any, widths: torch.Tensor) -> torch.Tensor:
    """For each width a row of so many masks, and then padding."""
    is_real = torch.arange(int(widths.max()), device=widths.device) < widths[:, None]
    return torch.where(is_real, config.mask_token_id, config.pad_token_id)


@dataclass(frozen=True)
class CollapsedHypotheses(Hypotheses):
    """A canvas with one row for each sentence, whose width follows from its source's length alone."""

    @classmethod
    def blank(
        cls, model: Any, source: Source, input_ids: torch.Tensor | None, options: Options
    ) -> "Hypotheses":
        config, widths = model.config, model.config.canvas_widths(source.real.sum(dim=1))
        keeps_states = options.datastore is not None or options.wants_scores
        canvas = Canvas.blank(config, widths - 1, keeps_states, options.output_passes or options.wants_layers)
        return cls(config, options, source, canvas, Ranker())

    def written(self) -> torch.Tensor:
        return super().written() & ~continues_run(self.canvas.tokens, self.canvas.free)
