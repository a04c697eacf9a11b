"""The disentangled context transformer (Kasai et al., 2020)."""

import torch

from ..generation.decoding import FILLS_MASKS, OWN_VIEWS
from .base import ParallelTranslationModel, Source, random_below, random_subset
from .configuration import ParallelConfig


class DisCoConfig(ParallelConfig):
    """The configuration of a DisCo."""

    model_type = "disco"
    layouts = ("disco",)

    def check(self) -> None:
        super().check()
        if self.shift_token_id is not None:
            raise ValueError("DisCo's positions read no token, so it takes no shift_token_id.")


class DisCoForConditionalGeneration(ParallelTranslationModel):
    """A parallel model in which each position has its own set of visible tokens, never including itself."""

    config_class = DisCoConfig
    abilities = (FILLS_MASKS, OWN_VIEWS)
    attends_to_own_states = False

    def _decode(self, tokens: torch.Tensor, visible: torch.Tensor, source: Source) -> torch.Tensor:
        """The decoder's states. `visible` may also be [rows, position that looks, position seen]."""
        real, is_end = tokens != self.config.pad_token_id, tokens == self.config.eos_token_id
        visible = visible[:, None] if visible.dim() == 2 else visible
        # </s> is always visible, so that no softmax is empty, and it sees nothing else.
        allowed = (visible & real[:, None] & _others(tokens) & ~is_end[..., None]) | is_end[:, None]
        positions = self._target_positions(real, source)
        # Queries start from positions alone, and keys from embeddings, never states: nothing can leak.
        context = self.decoder.enter(self.embed_tokens(tokens) + positions)
        return self._run_decoder(self.decoder.enter(positions), allowed, source, context=context, real=real)

    def _training_view(
        self, targets: torch.Tensor, free: torch.Tensor, source: Source
    ) -> tuple[torch.Tensor, torch.Tensor]:
        candidates = (free[:, None] & _others(targets)).flatten(0, 1)
        visible = random_subset(candidates, random_below(candidates.sum(dim=1) + 1))
        return visible.unflatten(0, targets.shape), free


def _others(tokens: torch.Tensor) -> torch.Tensor:
    return ~torch.eye(tokens.shape[1], dtype=torch.bool, device=tokens.device)
