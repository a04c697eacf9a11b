"""Choosing a stock model's engine, and keeping it for as long as the model is unchanged."""

from weakref import WeakKeyDictionary

from torch import nn
from transformers import PreTrainedModel

from ..families.identity import weights_state
from ..families.registry import family_of
from ..families.runtime import cuda_has_bfloat16
from ..families.weights import Weights
from .cpu.layers import ACTIVATIONS
from .cpu.stock import CpuEngine
from .cuda import CudaEngine
from .passes import TorchEngine
from .tree import Engine

# Anything else, such as an adapter or a quantised layer, computes more than its weights show.
_PLAIN_MODULES = ("torch.nn.modules.", "transformers.models.", "transformers.activations")

_made: WeakKeyDictionary[nn.Module, tuple[object, dict[bool, Engine]]] = WeakKeyDictionary()


def is_supported(model: PreTrainedModel) -> bool:
    return (
        family_of(model).plain_weights is not None
        and all(type(module).__module__.startswith(_PLAIN_MODULES) for module in model.modules())
        and not hasattr(model, "_hf_hook")  # spread over devices by accelerate
    )


def engine_of(model: PreTrainedModel, *, own_precision: bool) -> Engine:
    """The engine that is quickest on the model's device, or the one that keeps its precision."""
    state = weights_state(model)
    if model not in _made or _made[model][0] != state:
        _made[model] = state, {}
    made = _made[model][1]
    if own_precision not in made:
        read = family_of(model).plain_weights
        assert read is not None
        made[own_precision] = _new_engine(read(model), model.device.type, own_precision)
    return made[own_precision]


def _new_engine(weights: Weights, device: str, own_precision: bool) -> Engine:
    if device == "cuda":
        return CudaEngine(weights, halve=not own_precision and cuda_has_bfloat16())
    if device == "cpu" and not own_precision and weights.decoder.activation in ACTIVATIONS:
        return CpuEngine(weights)
    return TorchEngine(weights)
