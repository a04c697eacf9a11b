"""The Transformer layers that all parallel models are made of. No attention here is causal."""

from typing import cast

import torch
from torch import nn
from transformers.activations import ACT2FN
from transformers.modeling_layers import GradientCheckpointingLayer

from ..fast.cpu.local_attention import Locality
from ..fast.twin import AttentionWeights
from ..generation.source import KeyValues
from .configuration import ParallelConfig


def make_norm(config: ParallelConfig) -> nn.Module:
    return (nn.RMSNorm if config.rms_norm else nn.LayerNorm)(config.d_model, config.layer_norm_eps)


class Attention(nn.Module):
    """Multi-head attention whose keys and values are projected apart, so that they can be reused."""

    def __init__(self, config: ParallelConfig) -> None:
        super().__init__()
        self.heads, self.dropout = config.attention_heads, config.attention_dropout
        width = self.heads * config.head_width
        self.query, self.key, self.value = (nn.Linear(config.d_model, width) for _ in range(3))
        self.output = nn.Linear(width, config.d_model)

    def project(self, states: torch.Tensor) -> KeyValues:
        return KeyValues(self._split_heads(self.key(states)), self._split_heads(self.value(states)))

    def forward(self, states: torch.Tensor, attended: KeyValues, allowed: torch.Tensor) -> torch.Tensor:
        """Attend from `states` to `attended`.

        `allowed` is [rows, 1 or heads, 1 or positions that look, positions seen]: a mask, or biases.
        """
        mixed = self.attend(self._split_heads(self.query(states)), attended, allowed)
        return self.output(mixed.transpose(1, 2).flatten(2))

    def attend(self, queries: torch.Tensor, attended: KeyValues, allowed: torch.Tensor) -> torch.Tensor:
        dropout = self.dropout if self.training else 0.0
        return nn.functional.scaled_dot_product_attention(queries, *attended, allowed, dropout)

    def weights(self, states: torch.Tensor, attended: KeyValues, allowed: torch.Tensor) -> torch.Tensor:
        """The weights with which `forward` attends, as [rows, heads, positions, positions seen]."""
        # A mixture of one-hot values is its own weights, however a subclass attends.
        keys = attended.keys
        one_hot = torch.eye(keys.shape[2]).to(keys).expand(*keys.shape[:2], -1, -1)
        return self.attend(self._split_heads(self.query(states)), KeyValues(keys, one_hot), allowed)

    def plain_weights(self) -> AttentionWeights | None:
        """The attention's weights, or None if it computes more than they show."""
        is_plain = type(self) is Attention and all(type(part) is nn.Linear for part in self.children())
        return (
            AttentionWeights(self.heads, (self.query, self.key, self.value), self.output)
            if is_plain
            else None
        )

    def locality(self) -> Locality | None:
        """The weights of its local attention, if it has that too."""
        return None

    def _split_heads(self, states: torch.Tensor) -> torch.Tensor:
        return states.unflatten(-1, (self.heads, -1)).transpose(1, 2)


class Residual(nn.Module):
    """The norm and the dropout round a sublayer, in either order."""

    def __init__(self, config: ParallelConfig) -> None:
        super().__init__()
        self.norm = make_norm(config)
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
        self.reads_source = cross_attention is not None
        if cross_attention is not None:
            self.cross_attention, self.cross_residual = cross_attention, Residual(config)
        self.expand, self.contract = (
            nn.Linear(config.d_model, config.ffn_dim),
            nn.Linear(config.ffn_dim, config.d_model),
        )
        self.gated = nn.Linear(config.d_model, config.ffn_dim) if config.gated_ffn else None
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
        """Run the layer.

        Self-attention reads `context`, if there is one, in place of the states themselves.
        """
        entered = self.self_residual.enter(states)
        attended = self.self_attention.project(
            entered if context is None else self.self_residual.enter(context)
        )
        states = self.self_residual.leave(states, self.self_attention(entered, attended, allowed))
        if source is not None:
            update = self.cross_attention(self.cross_residual.enter(states), source, source_allowed)
            states = self.cross_residual.leave(states, update)
        entered = self.feed_forward_residual.enter(states)
        expanded = self.activation(self.expand(entered))
        update = self.contract(expanded if self.gated is None else expanded * self.gated(entered))
        return self.feed_forward_residual.leave(states, update)


class Stack(nn.Module):
    """The parameters of an encoder or a decoder."""

    def __init__(
        self,
        config: ParallelConfig,
        layers: list[Layer],
        count_from_end: bool = False,
        has_start: bool = False,
    ) -> None:
        super().__init__()
        table = config.max_position_embeddings + has_start, config.d_model
        self.embed_positions = nn.Embedding(*table)
        self.embed_remaining = nn.Embedding(*table) if count_from_end else None
        self.embedding_norm = make_norm(config) if config.normalize_embedding else nn.Identity()
        distances = 2 * config.relative_reach + 1
        self.relative_bias = nn.Embedding(distances, config.attention_heads) if distances > 1 else None
        self.layers = nn.ModuleList(layers)
        self.norm = make_norm(config) if config.normalize_before else nn.Identity()
        self.scale = config.d_model**0.5 if config.scale_embedding else 1.0
        self.dropout = nn.Dropout(config.dropout)

    def enter(self, embeddings: torch.Tensor) -> torch.Tensor:
        return self.dropout(self.embedding_norm(embeddings * self.scale))

    def run_layers(
        self,
        states: torch.Tensor,
        allowed: torch.Tensor,
        real: torch.Tensor,
        source: list[KeyValues] | None = None,
        source_allowed: torch.Tensor | None = None,
        context: torch.Tensor | None = None,
        added: torch.Tensor | None = None,
    ) -> torch.Tensor:
        """The stack's last states, with `added` joining them before each layer.

        An engine that stands in for this computes only the `real` positions.
        """
        for number, layer in enumerate(self.layers):
            entering = states if added is None else states + added
            states = layer(entering, allowed, source and source[number], source_allowed, context)
        return self.norm(states)

    def read_source(self, encoded: torch.Tensor, real: torch.Tensor) -> list[KeyValues]:
        """What each layer's cross-attention reads."""
        return [cast(Layer, layer).cross_attention.project(encoded) for layer in self.layers]

    def self_attention_mask(self, allowed: torch.Tensor) -> torch.Tensor:
        """The mask of self-attention, as biases if the stack has relative ones.

        `allowed` is [rows, 1 or positions that look, positions seen].
        """
        if self.relative_bias is None:
            return allowed[:, None]
        reach = self.relative_bias.num_embeddings // 2
        places = torch.arange(allowed.shape[-1], device=allowed.device)
        biases = self.relative_bias((places - places[:, None]).clamp(-reach, reach) + reach)
        return torch.where(allowed[:, None], biases.permute(2, 0, 1).contiguous(), -torch.inf)

    def positions(self, real: torch.Tensor) -> torch.Tensor:
        """The position embeddings, counted over real tokens only, so padding may be on either side."""
        limit = self.embed_positions.num_embeddings
        if real.shape[1] > limit and (longest := int(real.sum(dim=1).max())) > limit:
            raise ValueError(f"A sequence has {longest} tokens, and the model takes at most {limit}.")
        counted = real.cumsum(dim=1)
        positions = self.embed_positions((counted - 1).clamp(min=0))
        if self.embed_remaining is None:
            return positions
        return positions + self.embed_remaining((counted[:, -1:] - counted).clamp(max=limit - 1))


def soft_copy(values: torch.Tensor, source_real: torch.Tensor, real: torch.Tensor) -> torch.Tensor:
    """For each target position, a mean of the `values` about as far through the source (Wei et al., 2019)."""
    source_counts, counts = source_real.cumsum(dim=1), real.cumsum(dim=1)
    centres = (counts - 0.5) * source_counts[:, -1:] / counts[:, -1:] + 0.5
    distances = (centres[:, :, None] - source_counts[:, None]).abs()
    return (-distances).masked_fill(~source_real[:, None], -torch.inf).softmax(dim=-1).to(values) @ values
