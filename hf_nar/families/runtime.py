"""The mode, the device and the precision in which a model runs."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn
from transformers import PreTrainedModel


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Switch off dropout and gradients, and give the model back as it was."""
    training = [module for module in modules_of(model) if module.training]
    if training:  # it takes as long as a short pass
        model.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        for module in training:
            module.training = True


def modules_of(model: nn.Module) -> list[nn.Module]:
    """The model and all its parts, several times as quickly as `modules()`, which builds every name."""
    modules = [model]
    for module in modules:
        modules += [child for child in module._modules.values() if child is not None]  # noqa: SLF001
    return modules


def cuda_has_bfloat16() -> bool:
    return torch.cuda.is_available() and torch.cuda.is_bf16_supported(including_emulation=False)


def device_of(model: PreTrainedModel) -> torch.device:
    """The device for a model's inputs. Weights that accelerate has offloaded are on none until they run."""
    if model.device.type != "meta":
        return model.device
    places = getattr(model, "hf_device_map", {}).values()
    return torch.device(next((place for place in places if place not in ("cpu", "disk")), "cpu"))
