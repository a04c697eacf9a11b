"""The conditional masked language model (Ghazvininejad et al., 2019)."""

import torch

from .base import ParallelTranslationModel, Source, random_below, random_subset
from .configuration import ParallelConfig


class CMLMConfig(ParallelConfig):
    """The configuration of a CMLM."""

    model_type = "cmlm"


class CMLMForConditionalGeneration(ParallelTranslationModel):
    """A conditional masked language model, which learns to fill in from one target token to all."""

    config_class = CMLMConfig

    def _training_view(
        self, targets: torch.Tensor, free: torch.Tensor, source: Source
    ) -> tuple[torch.Tensor, torch.Tensor]:
        masked = random_subset(free, random_below(free.sum(dim=1)) + 1)
        return ~masked, masked
