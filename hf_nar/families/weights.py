"""The two forms in which a family hands over a model's weights: for the lean loop, and for conversion."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import nn


class Linear(NamedTuple):
    """Linear layers with one input, whose outputs are joined."""

    matrices: tuple[torch.Tensor, ...]  # each [outputs, inputs]
    bias: torch.Tensor | None = None

    @classmethod
    def of(cls, *layers: nn.Linear) -> "Linear":
        biases = [layer.bias.detach() for layer in layers if layer.bias is not None]
        return cls(tuple(layer.weight.detach() for layer in layers), torch.cat(biases) if biases else None)

    @property
    def shape(self) -> tuple[int, int]:
        return sum(map(len, self.matrices)), self.matrices[0].shape[1]

    def rows(self, outputs: torch.Tensor) -> "Linear":
        """The layer with only some of its outputs."""
        (matrix,) = self.matrices
        return Linear((matrix[outputs],), None if self.bias is None else self.bias[outputs])


class Norm(NamedTuple):
    """A layer norm or, without a bias, an RMS norm."""

    weight: torch.Tensor
    bias: torch.Tensor | None
    epsilon: float

    @classmethod
    def of(cls, norm: nn.LayerNorm) -> "Norm":
        return cls(norm.weight.detach().float(), norm.bias.detach().float(), norm.eps)

    def __call__(self, states: torch.Tensor) -> torch.Tensor:
        if self.bias is None:
            return nn.functional.rms_norm(states, self.weight.shape, self.weight, self.epsilon)
        return nn.functional.layer_norm(states, self.weight.shape, *self)


class Block(NamedTuple):
    """A sublayer that adds `last(f(first(x)))` to x, where f is attention or an activation."""

    norm: Norm
    first: Linear
    last: Linear


class Layer(NamedTuple):
    """An encoder's or a decoder's layer."""

    attention: Block  # `first` gives queries, keys and values
    feed_forward: Block  # if `first` has two matrices, the activation of one gates the other
    cross_attention: Block | None = None  # `first` gives queries
    read_source: Linear | None = None  # gives cross-attention's keys and values


class Stack(NamedTuple):
    """An encoder's or a decoder's layers."""

    layers: list[Layer]
    final_norm: Norm | None
    norm_first: bool
    activation: str  # as transformers names it
    heads: int
    attention_scale: float


class Places(NamedTuple):
    """How a stack learns of its tokens and their order. Both functions give float32."""

    embed: Callable[[torch.Tensor, torch.Tensor], torch.Tensor]  # takes tokens and their positions
    # From a key's position minus its query's, to what each head, or all of them, add to their score.
    bias: Callable[[torch.Tensor], torch.Tensor]


class Weights(NamedTuple):
    """An encoder-decoder as plain weights. The matrices are the model's own, and not copies."""

    encoder: Stack
    decoder: Stack
    source_places: Places
    target_places: Places
    output: Linear


class ParallelWeights(NamedTuple):
    """A stock model in a parallel model's terms."""

    settings: dict[str, Any]  # of the configuration
    tensors: dict[str, torch.Tensor]


def named(name: str, module: nn.Module, factor: float = 1.0) -> dict[str, torch.Tensor]:
    """A module's parameters under another name."""
    return {f"{name}.{kind}": parameter.float() * factor for kind, parameter in module.named_parameters()}
