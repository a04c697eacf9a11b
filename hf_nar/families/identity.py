"""Telling whether a model is the one that made a store's keys."""

import hashlib
from contextlib import nullcontext
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import torch
from accelerate.utils import align_module_device
from transformers import PreTrainedModel

from .runtime import modules_of

_PRECISIONS = {"float32": torch.float32, "float16": torch.float16, "bfloat16": torch.bfloat16}
_SAMPLES_PER_TENSOR = 256
_WATCHED_PER_TENSOR = 4

_digests: WeakKeyDictionary[torch.nn.Module, tuple[object, dict[str, str]]] = WeakKeyDictionary()


@dataclass(frozen=True)
class ModelIdentity:
    """What tells one model from another: its weights.

    So a copy, or a load in another precision, is the same model.
    """

    name: str
    precision: str
    digests: dict[str, str]  # of the weights rounded to each precision

    @classmethod
    def of(cls, model: PreTrainedModel) -> "ModelIdentity":
        state = weights_state(model)
        if model not in _digests or _digests[model][0] != state:
            samples = [
                sample
                for module in model.modules()
                # These tables are computed, not learnt, and FSMT's grows with its input.
                if "Sinusoidal" not in type(module).__name__
                for sample in _samples(module)
            ]
            _digests[model] = state, {name: _digest(samples, dtype) for name, dtype in _PRECISIONS.items()}
        precision = str(model.dtype).removeprefix("torch.")
        return cls(
            name=model.name_or_path or f"an unsaved {type(model).__name__}",
            precision=precision if precision in _PRECISIONS else "float32",
            digests=_digests[model][1],
        )

    def matches(self, other: "ModelIdentity") -> bool:
        return any(self.digests[name] == other.digests[name] for name in (self.precision, other.precision))

    def __str__(self) -> str:
        return f"{self.name} (weights {self.digests['float32'][:8]})"


@torch.no_grad()
def weights_state(model: torch.nn.Module) -> object:
    """A value that is quick to take, and differs once the weights have been changed, replaced or moved."""
    modules = modules_of(model)
    parameters = [one for module in modules for one in module._parameters.values() if one is not None]  # noqa: SLF001
    versions = [(one.data_ptr(), 0 if one.is_inference() else one._version) for one in parameters]  # noqa: SLF001
    # A write through `.data`, as when an adapter is merged, leaves the version as it was.
    samples = []
    for one in (one for one in parameters if not one.is_meta):  # offloaded weights cannot be written to
        stride = one.numel() // _WATCHED_PER_TENSOR | 1
        samples.append(one.as_strided((one.numel() // stride,), (stride,)))
    if len({sample.device for sample in samples}) != 1:
        samples = [torch.empty(0), *(sample.cpu() for sample in samples)]
    return versions, torch.cat(samples).float().cpu().numpy().tobytes()


def _samples(module: torch.nn.Module) -> list[torch.Tensor]:
    """Some values of each of a module's own weights, which accelerate fetches if it has offloaded them."""
    is_offloaded = any(parameter.is_meta for parameter in module.parameters(recurse=False))
    with align_module_device(module) if is_offloaded else nullcontext():
        return list(map(_sample, module.parameters(recurse=False)))


def _sample(parameter: torch.Tensor) -> torch.Tensor:
    flat = parameter.detach().flatten()
    # An odd stride does not keep to one column of a matrix.
    return flat[:: (len(flat) // _SAMPLES_PER_TENSOR) | 1].to("cpu", torch.float32, copy=True)


def _digest(samples: list[torch.Tensor], dtype: torch.dtype) -> str:
    # A sorted set, because names, order and tying change between releases of transformers.
    tensors = sorted({sample.to(dtype).float().numpy().tobytes() for sample in samples})
    return hashlib.sha256(b"".join(tensors)).hexdigest()[:32]
