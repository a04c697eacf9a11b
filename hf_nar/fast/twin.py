"""A stand-in for a model: its own code, with cheaper parts put in."""

import copy
from collections.abc import Callable, Container, Mapping
from typing import Any, NamedTuple

import torch
from torch import nn

Operation = Callable[[torch.Tensor], torch.Tensor]
MakeLinear = Callable[[torch.Tensor, torch.Tensor | None], Operation]


class AttentionWeights(NamedTuple):
    heads: int
    inputs: tuple[nn.Linear, ...]  # for the queries, the keys and the values
    output: nn.Linear


class Blueprint(NamedTuple):
    """The parts of a model that are worth replacing."""

    products: Container[nn.Module]
    self_attentions: Mapping[nn.Module, AttentionWeights]


def make_twin(
    module: nn.Module, blueprint: Blueprint | None = None, make_linear: MakeLinear | None = None
) -> Any:
    """A copy of `module` in evaluation mode, which shares the float32 weights that it keeps.

    For one sentence, the number of calls costs as much as the arithmetic. So parts are plain attributes,
    which are found at once, and where they can be, plain functions.
    """
    parameters = {
        name: None if value is None else nn.Parameter(value.detach().float(), requires_grad=False)
        for name, value in module._parameters.items()  # noqa: SLF001
    }
    parts: dict[str, Any] = {}
    modules: dict[str, nn.Module] = {}
    for name, child in module._modules.items():  # noqa: SLF001
        if child is None:
            parts[name] = None
        elif blueprint and make_linear and isinstance(child, nn.Linear) and child in blueprint.products:
            parts[name] = make_linear(child.weight, child.bias)
        elif type(child) is nn.Dropout:
            parts[name] = _unchanged
        elif blueprint and make_linear and child in blueprint.self_attentions:
            parts[name] = _FusedSelfAttention(blueprint.self_attentions[child], make_linear)
        else:
            parts[name] = modules[name] = make_twin(child, blueprint, make_linear)
    twin = copy.copy(module)
    vars(twin).update(parts, training=False, _modules=modules, _parameters=parameters)
    return twin


def _unchanged(states: torch.Tensor) -> torch.Tensor:
    return states


class _FusedSelfAttention:
    """Self-attention in which one product gives the queries, the keys and the values."""

    def __init__(self, attention: AttentionWeights, make_linear: MakeLinear) -> None:
        layers = attention.inputs
        weight, bias = (torch.cat([getattr(layer, name) for layer in layers]) for name in ("weight", "bias"))
        self._heads, self._input = attention.heads, make_linear(weight, bias)
        self._output = make_linear(attention.output.weight, attention.output.bias)

    def project(self, states: torch.Tensor) -> None:
        """Do nothing, since the call that follows projects the states."""

    def __call__(self, states: torch.Tensor, _: None, allowed: torch.Tensor) -> torch.Tensor:
        rows, width = states.shape[:2]
        projected = self._input(states).view(rows, width, 3, self._heads, -1).permute(2, 0, 3, 1, 4)
        queries, keys, values = projected.unbind()
        mixed = nn.functional.scaled_dot_product_attention(queries, keys, values, allowed)
        return self._output(mixed.transpose(1, 2).flatten(2))
