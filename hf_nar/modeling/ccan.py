"""A CMLM with context-aware cross-attention (Ding et al., 2020)."""

import torch
from torch import nn

from ..fast.cpu.local_attention import Locality
from ..generation.source import KeyValues
from .cmlm import CMLMForConditionalGeneration
from .configuration import ParallelConfig
from .layers import Attention


class CCANConfig(ParallelConfig):
    """The configuration of a CCAN.

    Args:
        radius: Local attention reaches this many source tokens to each side of its centre.
        local_layers: The decoder layers that have it, counted from 0. None is all of them.
    """

    model_type = "ccan"

    radius: int = 9
    local_layers: list[int] | None = None

    def check(self) -> None:
        super().check()
        if self.radius < 0 or not set(self.local_layers or []) <= set(range(self.decoder_layers)):
            raise ValueError(
                f"radius must be at least 0, and local_layers from 0 to {self.decoder_layers - 1}."
            )


class ContextAwareAttention(Attention):
    """Mixes ordinary attention, by a gate, with attention to the tokens round its strongest one."""

    def __init__(self, config: CCANConfig) -> None:
        super().__init__(config)
        self.radius = config.radius
        self.gate = nn.Linear(config.head_width, 1)

    def locality(self) -> Locality:
        return Locality(self.radius, self.gate.weight, self.gate.bias)

    def attend(self, queries: torch.Tensor, attended: KeyValues, allowed: torch.Tensor) -> torch.Tensor:
        queries = queries * queries.shape[-1] ** -0.5
        scores = (queries @ attended.keys.mT).masked_fill(~allowed, -torch.inf)
        from_centre = torch.arange(scores.shape[-1], device=scores.device) - scores.argmax(
            dim=-1, keepdim=True
        )
        local = scores.masked_fill(from_centre.abs() > self.radius, -torch.inf)
        gate = self.gate(queries).sigmoid()
        weights = gate * scores.softmax(dim=-1) + (1 - gate) * local.softmax(dim=-1)
        return nn.functional.dropout(weights, self.dropout, self.training) @ attended.values


class CCANForConditionalGeneration(CMLMForConditionalGeneration):
    """A CMLM with context-aware cross-attention."""

    config_class = CCANConfig  # type: ignore[assignment]

    def _cross_attention(self, layer: int) -> Attention:
        assert isinstance(self.config, CCANConfig)
        is_local = self.config.local_layers is None or layer in self.config.local_layers
        return ContextAwareAttention(self.config) if is_local else Attention(self.config)
