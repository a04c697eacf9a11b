"""The glancing transformer (Qian et al., 2021)."""

import torch
from torch import nn
from transformers import initialization

from ..generation.masks import lowest
from .base import ParallelTranslationModel, Source
from .configuration import ParallelConfig


class GLATConfig(ParallelConfig):
    """The configuration of a GLAT.

    Args:
        glance_start, glance_end: The share of its mistakes that the model is shown in training. It falls
            from one to the other over `glance_steps` optimiser steps.
        reinject_positions: Positions are added before every decoder layer, and not just the first.
    """

    model_type = "glat"
    layouts = ("fairseq",)

    glance_start: float = 0.5
    glance_end: float = 0.3
    glance_steps: int = 300_000
    reinject_positions: bool = True
    length_loss_weight: float = 0.05


class UpdateCounter(nn.Module):
    """Counts optimiser steps by watching a parameter change, since the Trainer tells a model nothing.

    Counting forward passes would run fast under gradient accumulation.
    """

    count: torch.Tensor
    last_seen: torch.Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("count", torch.zeros((), dtype=torch.long))
        self.register_buffer("last_seen", torch.zeros(size))

    @torch.no_grad()
    def forward(self, watched: torch.Tensor) -> torch.Tensor:
        watched = watched.to(self.last_seen)
        self.count += (watched != self.last_seen).any()
        self.last_seen.copy_(watched)
        return self.count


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
            return self._run_decoder(self.decoder.enter(words), real[:, None], source, positions=positions)
        return self._run_decoder(self.decoder.enter(words + positions), real[:, None], source)

    def _add_modules(self) -> None:
        self.copy_query = nn.Linear(self.config.d_model, self.config.d_model, bias=False)
        self.updates = UpdateCounter(self.length_head.out_features)

    def _training_view(
        self, targets: torch.Tensor, free: torch.Tensor, source: Source
    ) -> tuple[torch.Tensor, torch.Tensor]:
        config, device = self.config, targets.device
        progress = (self.updates(self.length_head.bias) / max(config.glance_steps, 1)).clamp(max=1)
        ratio = config.glance_start + (config.glance_end - config.glance_start) * progress
        # Drawn first, so that the generator is rewound to where the second pass starts: same dropout.
        order = torch.rand(free.shape, device=device)
        forked = [] if device.type == "cpu" else [device]
        with torch.no_grad(), torch.random.fork_rng(forked, device_type=device.type):
            guesses = self.lm_head(self.decode(targets, ~free, source)[free]).argmax(dim=-1)
        wrong = torch.zeros_like(free).masked_scatter_(free, guesses != targets[free])
        # The margin keeps 0.3 * 10 from rounding down to 2.
        hidden = free & ~lowest(order, free, (ratio * wrong.sum(dim=1) + 1e-4).long())
        return ~hidden, hidden

    def _init_weights(self, module: nn.Module) -> None:
        if isinstance(module, UpdateCounter):
            initialization.zeros_(module.count)
            initialization.zeros_(module.last_seen)
        super()._init_weights(module)
