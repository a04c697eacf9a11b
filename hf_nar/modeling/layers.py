"""The Transformer layers that all parallel models are made of. No attention here is causal."""

from typing import NamedTuple

import torch
from torch import nn
from transformers.activations import ACT2FN
from transformers.modeling_layers import GradientCheckpointingLayer

from .configuration import ParallelConfig


class KeyValues(NamedTuple):
    keys: torch.Tensor  # [rows, heads, positions, head width]
    values: torch.Tensor


class Attention(nn.Module):
    def __init__(self, config: ParallelConfig) -> None:
        super().__init__()
        self.heads, self.dropout = config.attention_heads, config.attention_dropout
        self.query, self.key, self.value, self.output = (
            nn.Linear(config.d_model, config.d_model) for _ in range(4)
        )

    def project(self, states: torch.Tensor) -> KeyValues:
        return KeyValues(self._split_heads(self.key(states)), self._split_heads(self.value(states)))

    def forward(self, states: torch.Tensor, attended: KeyValues, allowed: torch.Tensor) -> torch.Tensor:
        """`allowed` is [rows, 1 or positions that look, positions seen]."""
        mixed = self.attend(self._split_heads(self.query(states)), attended, allowed[:, None])
        return self.output(mixed.transpose(1, 2).flatten(2))

    def attend(self, queries: torch.Tensor, attended: KeyValues, allowed: torch.Tensor) -> torch.Tensor:
        dropout = self.dropout if self.training else 0.0
        return nn.functional.scaled_dot_product_attention(queries, *attended, allowed, dropout)

    def _split_heads(self, states: torch.Tensor) -> torch.Tensor:
        return states.unflatten(-1, (self.heads, -1)).transpose(1, 2)


class Residual(nn.Module):
    """The norm and the dropout round a sublayer, in either order."""

    def __init__(self, config: ParallelConfig) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(config.d_model, config.layer_norm_eps)
        self.dropout = nn.Dropout(config.dropout)
        self.normalize_before = config.normalize_before

    def enter(self, states: torch.Tensor) -> torch.Tensor:
        return self.norm(states) if self.normalize_before else states

    def leave(self, states: torch.Tensor, update: torch.Tensor) -> torch.Tensor:
        states = states + self.dropout(update)
        return states if self.normalize_before else self.norm(states)


class Layer(GradientCheckpointingLayer):
    """An encoder layer or, given `cross_attention`, a decoder layer."""

    def __init__(self, config: ParallelConfig, cross_attention: Attention | None = None) -> None:
        super().__init__()
        self.self_attention, self.self_residual = Attention(config), Residual(config)
        if cross_attention is not None:
            self.cross_attention, self.cross_residual = cross_attention, Residual(config)
        self.expand, self.contract = (
            nn.Linear(config.d_model, config.ffn_dim),
            nn.Linear(config.ffn_dim, config.d_model),
        )
        self.activation = ACT2FN[config.activation_function]
        self.feed_forward_residual = Residual(config)

    def forward(
        self,
        states: torch.Tensor,
        allowed: torch.Tensor,
        source: KeyValues | None = None,
        source_allowed: torch.Tensor | None = None,
        context: torch.Tensor | None = None,
    ) -> torch.Tensor:
        """Self-attention reads `context`, if there is one, in place of the states themselves."""
        entered = self.self_residual.enter(states)
        attended = self.self_attention.project(
            entered if context is None else self.self_residual.enter(context)
        )
        states = self.self_residual.leave(states, self.self_attention(entered, attended, allowed))
        if source is not None:
            update = self.cross_attention(self.cross_residual.enter(states), source, source_allowed)
            states = self.cross_residual.leave(states, update)
        update = self.contract(self.activation(self.expand(self.feed_forward_residual.enter(states))))
        return self.feed_forward_residual.leave(states, update)


class Stack(nn.Module):
    """The parameters of an encoder or a decoder."""

    def __init__(self, config: ParallelConfig, layers: list[Layer]) -> None:
        super().__init__()
        self.embed_positions = nn.Embedding(config.max_position_embeddings, config.d_model)
        self.layers = nn.ModuleList(layers)
        self.norm = (
            nn.LayerNorm(config.d_model, config.layer_norm_eps) if config.normalize_before else nn.Identity()
        )

    def positions(self, real: torch.Tensor) -> torch.Tensor:
        """Counted over real tokens only, so padding may be on either side."""
        limit = self.embed_positions.num_embeddings
        if real.shape[1] > limit and (longest := int(real.sum(dim=1).max())) > limit:
            raise ValueError(f"A sequence has {longest} tokens, and the model takes at most {limit}.")
        return self.embed_positions((real.cumsum(dim=1) - 1).clamp(min=0))
