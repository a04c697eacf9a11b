"""The glancing transformer (Qian et al., 2021)."""

import torch
from torch import nn

from .base import ParallelTranslationModel, Source
from .glancing import GlancingConfig, UpdateCounter, first_pass, glanced


class GLATConfig(GlancingConfig):
    """The configuration of a GLAT.

    Args:
        glance_start, glance_end: The share of its mistakes that the model is shown in training. It falls
            from one to the other over `glance_steps` optimiser steps.
        reinject_positions: Positions are added before every decoder layer, and not just the first.
    """

    model_type = "glat"
    layouts = ("fairseq",)

    reinject_positions: bool = True
    length_loss_weight: float = 0.05


class GLATForConditionalGeneration(ParallelTranslationModel):
    """Translates in one pass. In training, the worse that pass does, the more of the target it is shown."""

    config: GLATConfig
    config_class = GLATConfig
    abilities = ()
    copies_source_words = True

    def _decode(self, tokens: torch.Tensor, visible: torch.Tensor, source: Source) -> torch.Tensor:
        """The decoder's states.

        A hidden position starts from the source words that its position attends to.
        """
        real = tokens != self.config.pad_token_id
        positions, source_words = self._target_positions(real, source), self._source_words(source.input_ids)
        scores = self.copy_query(positions) @ (source_words + self.encoder.positions(source.real)).mT
        copied = scores.masked_fill(~source.real[:, None], -torch.inf).softmax(dim=-1) @ source_words
        words = self._shifted(torch.where(visible[..., None], self.embed_tokens(tokens), copied))
        if self.config.reinject_positions:
            states = self.decoder.enter(words)
            return self._run_decoder(states, real[:, None], source, positions=positions, real=real)
        return self._run_decoder(self.decoder.enter(words + positions), real[:, None], source, real=real)

    def _add_modules(self) -> None:
        self.copy_query = nn.Linear(self.config.d_model, self.config.d_model, bias=False)
        self.updates = UpdateCounter(self.length_head.out_features)

    def _training_view(
        self, targets: torch.Tensor, free: torch.Tensor, source: Source
    ) -> tuple[torch.Tensor, torch.Tensor]:
        updates = self.updates(self.length_head.bias)
        order = torch.rand(free.shape, device=free.device)  # before the generator's state is kept
        with first_pass(free.device):
            guesses = self.lm_head(self.decode(targets, ~free, source)[free]).argmax(dim=-1)
        wrong = torch.zeros_like(free).masked_scatter_(free, guesses != targets[free])
        hidden = free & ~glanced(self.config, updates, order, free, wrong)
        return ~hidden, hidden
