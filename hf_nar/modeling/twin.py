"""A stand-in for a model, with cheaper linear layers, and the means to tell when it is out of date."""

import copy
from collections.abc import Callable, Iterator
from typing import TypeVar

import torch
from torch import nn

from .layers import Attention, Layer

Model = TypeVar("Model", bound=nn.Module)
MakeLinear = Callable[[torch.Tensor, torch.Tensor | None], nn.Module]

_SAMPLES_PER_TENSOR = 4


def make_twin(module: Model, make_linear: MakeLinear) -> Model:
    """It runs the module's own code, in evaluation mode, and shares the float32 weights that it keeps."""
    twin = copy.copy(module)
    twin.training, twin._modules = False, {}
    twin._parameters = {
        name: None if value is None else nn.Parameter(value.detach().float(), requires_grad=False)
        for name, value in module._parameters.items()
    }
    for name, child in module._modules.items():
        if type(child) is nn.Linear and isinstance(module, Attention | Layer) and child.out_features > 1:
            twin._modules[name] = make_linear(child.weight, child.bias)
        else:
            twin._modules[name] = None if child is None else make_twin(child, make_linear)
    return twin


class Snapshot:
    """Enough of a model's weights to tell, in well under a millisecond, whether they have changed."""

    def __init__(self, model: nn.Module) -> None:
        self._marks = _marks(model)
        flat = [parameter.detach().flatten() for parameter in _parameters(model)]
        # A write through `.data` leaves no mark, but shows in these. They also keep addresses from reuse.
        self._views = [values[:: (len(values) // _SAMPLES_PER_TENSOR) | 1] for values in flat]
        self._samples = torch.cat(self._views)

    def matches(self, model: nn.Module) -> bool:
        return self._marks == _marks(model) and torch.equal(self._samples, torch.cat(self._views))


def _marks(model: nn.Module) -> list[tuple[int, int]]:
    return [(p.data_ptr(), 0 if p.is_inference() else p._version) for p in _parameters(model)]


def _parameters(model: nn.Module) -> Iterator[nn.Parameter]:
    """Several times quicker than `model.parameters()`, which builds every name."""
    modules: list[nn.Module | None] = [model]
    for module in modules:
        if module is not None:
            modules += module._modules.values()
            yield from (parameter for parameter in module._parameters.values() if parameter is not None)
