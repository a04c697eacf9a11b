"""The two forms in which a family hands over a model's weights: for the lean loop, and for conversion."""

from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import nn

Function = Callable[[torch.Tensor], torch.Tensor]
Fuse = Callable[..., Function]  # makes one function of some linear layers, whose outputs it joins


class Block(NamedTuple):
    """A sublayer that adds `last(f(first(x)))` to x, where f is attention or an activation."""

    norm: Function
    first: Function
    last: Function


class Layer(NamedTuple):
    """An encoder's or a decoder's layer as plain functions."""

    attention: Block  # `first` gives queries, keys and values
    feed_forward: Block  # `first` includes the activation
    cross_attention: Block | None = None  # `first` gives queries
    read_source: Function | None = None  # gives cross-attention's keys and values


class Stack(NamedTuple):
    """An encoder or a decoder as plain functions."""

    embed: Callable[[torch.Tensor, torch.Tensor], torch.Tensor]  # takes tokens and their positions
    layers: list[Layer]
    finish: Function
    heads: int
    bias: Function  # from a key's position minus its query's, to what each head adds to their score


class Weights(NamedTuple):
    """An encoder-decoder as plain functions."""

    encoder: Stack
    decoder: Stack
    output: Function
    output_weight: torch.Tensor
    output_bias: torch.Tensor | None
    attention_scale: float | None
    norm_first: bool


class ParallelWeights(NamedTuple):
    """A stock model in a parallel model's terms."""

    settings: dict[str, Any]  # of the configuration
    tensors: dict[str, torch.Tensor]


def named(name: str, module: nn.Module, factor: float = 1.0) -> dict[str, torch.Tensor]:
    """A module's parameters under another name."""
    return {f"{name}.{kind}": parameter.float() * factor for kind, parameter in module.named_parameters()}
