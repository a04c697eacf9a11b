"""The glancing transformer with CTC (Qian et al., 2021; Libovický and Helcl, 2018)."""

import math

import torch
from torch import nn

from ..generation.alignments import IMPOSSIBLE, Spelling
from ..generation.collapsing import CollapsedHypotheses
from ..generation.decoding import COLLAPSES
from ..generation.forced_alignment import ForcedAlignment, roomy_canvas
from ..generation.layouts import CTC_LAYOUT, Layout
from .base import ParallelTranslationModel, Source
from .glancing import GlancingConfig, UpdateCounter, first_pass, glanced


class CTCConfig(GlancingConfig):
    """The configuration of a GLAT with CTC. Its blank is </s>, which no sentence has inside it.

    Args:
        canvas_ratio, canvas_margin: The decoder has `canvas_ratio` positions for each source token, rounded
            up, and `canvas_margin` more. No translation can be longer, and each position costs time.
        glance_start, glance_end, glance_steps: As in `GLATConfig`.
    """

    model_type = "ctc"
    layouts = ()

    canvas_ratio: float = 2.0
    canvas_margin: int = 4
    soft_copy: bool = True

    @property
    def conventions(self) -> Layout:
        return CTC_LAYOUT

    def check(self) -> None:
        super().check()
        if not 0 < self.canvas_ratio < math.inf or self.canvas_margin < 0:
            raise ValueError(
                "canvas_ratio must be above 0 and canvas_margin at least 0, "
                f"not {self.canvas_ratio} and {self.canvas_margin}."
            )

    def canvas_widths(self, source_lengths: torch.Tensor) -> torch.Tensor:
        # Without the allowance, 1.1 * 10 could round up to 12.
        widths = (source_lengths * self.canvas_ratio - 1e-3).ceil().long() + self.canvas_margin
        return widths.clamp(1, self.max_position_embeddings)


class CTCForConditionalGeneration(ParallelTranslationModel):
    """Translates in one pass, with no length to predict.

    The source is stretched over a canvas that is wider than the translation. Each position writes a token or
    a blank, and then repeats are merged and blanks dropped.
    """

    config: CTCConfig
    config_class = CTCConfig
    abilities = (COLLAPSES,)
    predicts_length = False
    hypotheses_class = CollapsedHypotheses

    @property
    def decodings(self) -> tuple[str, ...]:
        return ("ctc",)

    def masked_at(self, source: Source, labels: torch.Tensor, place: int) -> tuple[torch.Tensor, int]:
        alignment = ForcedAlignment.of(self, source, labels)
        is_hidden = (alignment.owners == place) & (alignment.tokens == labels[0, place])
        return alignment.tokens.masked_fill(is_hidden, self.config.mask_token_id), int(
            alignment.anchors[0, place]
        )

    def _spelling(self, targets: torch.Tensor) -> Spelling:
        return Spelling.of(targets, self.config.eos_token_id, self.config.pad_token_id)

    def _add_modules(self) -> None:
        self.updates = UpdateCounter(self.config.d_model)

    def _view(self, targets: torch.Tensor, source: Source) -> tuple[torch.Tensor, torch.Tensor, torch.Tensor]:
        spelling = self._spelling(targets)
        tokens = roomy_canvas(self.config, source, spelling)
        real = tokens != self.config.pad_token_id
        if not self.training:
            return tokens, ~real, real
        updates = self.updates(self.decoder.layers[-1].get_parameter("contract.bias"))
        order = torch.rand(real.shape, device=real.device)
        with first_pass(real.device):
            logits = self.lm_head(self.decode(tokens, ~real, source))
            aligned = spelling.aligned(logits, real)
        shown = glanced(self.config, updates, order, real, real & (logits.argmax(dim=2) != aligned))
        return torch.where(shown, aligned, tokens), shown | ~real, real & ~shown

    def _view_loss(
        self,
        logits: torch.Tensor,
        tokens: torch.Tensor,
        predicted: torch.Tensor,
        targets: torch.Tensor,
        source: Source,
    ) -> torch.Tensor:
        """The loss of each target token, over the alignments that agree with the positions shown."""
        spelling, where = self._spelling(targets), predicted.nonzero(as_tuple=True)
        log_probs = nn.functional.log_softmax(logits, dim=1, dtype=torch.float32)
        given = torch.where(tokens[..., None] == spelling.symbols[:, None], 0.0, IMPOSSIBLE)
        emissions = given.index_put(where, log_probs.gather(1, spelling.symbols[where[0]]))
        likelihoods = spelling.log_likelihoods(emissions, tokens != self.config.pad_token_id)
        loss = -likelihoods.sum() / spelling.lengths.sum().clamp(min=1)
        if smoothing := self.config.label_smoothing:
            return (1 - smoothing) * loss - smoothing * log_probs.sum() / max(log_probs.numel(), 1)
        return loss
