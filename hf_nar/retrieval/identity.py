"""Telling whether a model is the one that made a store's keys."""

import hashlib
from dataclasses import dataclass
from weakref import WeakKeyDictionary

import torch
from transformers import PreTrainedModel

_PRECISIONS = {"float32": torch.float32, "float16": torch.float16, "bfloat16": torch.bfloat16}
_SAMPLES_PER_TENSOR = 256
_WATCHED_PER_TENSOR = 4

_digests: WeakKeyDictionary[torch.nn.Module, tuple[object, dict[str, str]]] = WeakKeyDictionary()


@dataclass(frozen=True)
class ModelIdentity:
    """A model is known by its weights, so a copy, or a load in another precision, is the same model."""

    name: str
    precision: str
    digests: dict[str, str]  # of the weights rounded to each precision

    @classmethod
    def of(cls, model: PreTrainedModel) -> "ModelIdentity":
        state = weights_state(model)
        if model not in _digests or _digests[model][0] != state:
            samples = [
                _sample(parameter, _SAMPLES_PER_TENSOR).float().cpu()
                for module in model.modules()
                # These tables are computed, not learnt, and FSMT's grows with its input.
                if "Sinusoidal" not in type(module).__name__
                for parameter in module.parameters(recurse=False)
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


def weights_state(model: torch.nn.Module) -> object:
    """Quick to take, and different once the weights have been changed, replaced or moved."""
    parameters = list(model.parameters())
    versions = [(one.data_ptr(), 0 if one.is_inference() else one._version) for one in parameters]
    # A write through `.data`, as when an adapter is merged, leaves the version as it was.
    samples = [_sample(one, _WATCHED_PER_TENSOR) for one in parameters]
    device = samples[0].device
    joined = torch.cat([sample if sample.device == device else sample.to(device) for sample in samples])
    return versions, joined.float().cpu().numpy().tobytes()


def _sample(parameter: torch.Tensor, count: int) -> torch.Tensor:
    flat = parameter.detach().flatten()
    # An odd stride does not keep to one column of a matrix.
    return flat[:: (flat.numel() // count) | 1]


def _digest(samples: list[torch.Tensor], dtype: torch.dtype) -> str:
    # A sorted set, because names, order and tying change between releases of transformers.
    tensors = sorted({sample.to(dtype).float().numpy().tobytes() for sample in samples})
    return hashlib.sha256(b"".join(tensors)).hexdigest()[:32]
