"""Preparing a stock model's plain weights: projections are fused and, on a CPU, packed."""

from functools import partial
from typing import Literal
from weakref import WeakKeyDictionary

import torch
from torch import nn
from torch.nn import functional
from transformers import PreTrainedModel

from ..families.identity import weights_state
from ..families.registry import family_of
from ..families.weights import Function, Weights
from .int8 import Int8Linear

Precision = Literal["own", "float16", "int8"]  # the last two are for a CPU

# Anything else, such as an adapter or a quantised layer, computes more than its weights show.
_PLAIN_MODULES = ("torch.nn.modules.", "transformers.models.", "transformers.activations")


_copies: WeakKeyDictionary[nn.Module, tuple[object, dict[Precision, Weights]]] = WeakKeyDictionary()


def is_supported(model: PreTrainedModel) -> bool:
    return (
        family_of(model).plain_weights is not None
        and all(type(module).__module__.startswith(_PLAIN_MODULES) for module in model.modules())
        and not hasattr(model, "_hf_hook")  # spread over devices by accelerate
    )


def weights_of(model: PreTrainedModel, precision: Precision) -> Weights:
    """The model as plain functions in `precision`. They are made once, and again when the model changes."""
    state = weights_state(model)
    if model not in _copies or _copies[model][0] != state:
        _copies[model] = state, {}
    made = _copies[model][1]
    if precision not in made:
        read = family_of(model).plain_weights
        assert read is not None
        made[precision] = read(model, partial(_fuse, precision=precision))
    return made[precision]


def _fuse(*layers: nn.Linear, precision: Precision, bias: torch.Tensor | None = None) -> Function:
    weight = torch.cat([layer.weight for layer in layers]) if len(layers) > 1 else layers[0].weight
    if layers[0].bias is not None:
        bias = torch.cat([layer.bias for layer in layers])
    if precision == "int8":
        return Int8Linear(weight, bias).forward
    if precision == "float16" and torch.backends.quantized.engine in ("x86", "fbgemm"):  # ARM's lacks it
        # Only the weights are halved. The arithmetic is float32's.
        packed = torch.ops.quantized.linear_prepack_fp16(
            weight.float(), None if bias is None else bias.float()
        )
        return lambda states: torch.ops.quantized.linear_dynamic_fp16.default(states, packed)
    return lambda states: functional.linear(states.to(weight.dtype), weight, bias).float()
