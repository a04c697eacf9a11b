"""A stand-in for a model: its own code, with cheaper parts put in."""

import copy
from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from .layers import Attention, Layer

Operation = Callable[[torch.Tensor], torch.Tensor]
MakeLinear = Callable[[torch.Tensor, torch.Tensor | None], Operation]


def make_twin(module: nn.Module, make_linear: MakeLinear, fuses_attention: bool) -> Any:
    """It is in evaluation mode, and shares the float32 weights that it keeps.

    For one sentence, the number of calls costs as much as the arithmetic. So parts are plain attributes,
    which are found at once, and where they can be, plain functions.
    """
    twin = copy.copy(module)
    twin.training, twin._modules = False, {}
    twin._parameters = {
        name: None if value is None else nn.Parameter(value.detach().float(), requires_grad=False)
        for name, value in module._parameters.items()
    }
    parts: dict[str, Any] = {}
    for name, child in module._modules.items():
        if child is None:
            parts[name] = None
        elif type(child) is nn.Linear and isinstance(module, Attention | Layer) and child.out_features > 1:
            parts[name] = make_linear(child.weight, child.bias)
        elif type(child) is nn.Dropout:
            parts[name] = _unchanged
        elif type(child) is nn.RMSNorm and child.weight.is_cpu:
            parts[name] = _CpuRMSNorm(child)
        elif name == "self_attention" and fuses_attention and _FusedSelfAttention.fits(child):
            parts[name] = _FusedSelfAttention(child, make_linear)
        else:
            parts[name] = twin._modules[name] = make_twin(child, make_linear, fuses_attention)
    vars(twin).update(parts)
    return twin


def _unchanged(states: torch.Tensor) -> torch.Tensor:
    return states


class _CpuRMSNorm:
    """torch has no kernel for it there, and takes twice as many steps."""

    def __init__(self, norm: nn.RMSNorm) -> None:
        root = len(norm.weight) ** 0.5
        self._weight, self._floor = (
            norm.weight.detach().float() * root,
            torch.tensor(root * (norm.eps or 0) ** 0.5),
        )

    def __call__(self, states: torch.Tensor) -> torch.Tensor:
        lengths = torch.linalg.vector_norm(states, dim=-1, keepdim=True).hypot_(self._floor)
        return (states * self._weight).div_(lengths)


class _FusedSelfAttention:
    """One product gives the queries, the keys and the values."""

    def __init__(self, attention: Any, make_linear: MakeLinear) -> None:
        layers = attention.query, attention.key, attention.value
        weight, bias = (torch.cat([getattr(layer, name) for layer in layers]) for name in ("weight", "bias"))
        self._heads, self._input = attention.heads, make_linear(weight, bias)
        self._output = make_linear(attention.output.weight, attention.output.bias)

    @staticmethod
    def fits(attention: nn.Module) -> bool:
        return type(attention) is Attention and all(type(one) is nn.Linear for one in attention.children())

    def project(self, states: torch.Tensor) -> None:
        """Left for the call that follows."""

    def __call__(self, states: torch.Tensor, _: None, allowed: torch.Tensor) -> torch.Tensor:
        rows, width = states.shape[:2]
        projected = self._input(states).view(rows, width, 3, self._heads, -1).permute(2, 0, 3, 1, 4)
        queries, keys, values = projected.unbind()
        mixed = nn.functional.scaled_dot_product_attention(queries, keys, values, allowed)
        return self._output(mixed.transpose(1, 2).flatten(2))
