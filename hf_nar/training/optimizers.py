"""AdamW, and Muon (Jordan et al., 2024) for the layers' matrices."""

from collections import defaultdict
from typing import Any

import torch
from torch import nn
from transformers import PreTrainedModel

from ..families.registry import output_layer
from ..families.runtime import cuda_has_bfloat16
from .recipe import Recipe

_MOMENTUM = 0.95
# Jordan et al.'s polynomial. Five rounds of it bring every singular value near 1.
_POLYNOMIAL = (3.4445, -4.7750, 2.0315)
_ROUNDS = 5
# AdamW's updates have about this root mean square, so one learning rate serves both (Liu et al., 2025).
_UPDATE_SIZE = 0.2
_MIN_SIDE = 8


def make_optimizer(model: PreTrainedModel, recipe: Recipe) -> torch.optim.Optimizer:
    heads = (output_layer(model), getattr(model, "length_head", None))
    matrices = {
        layer.weight
        for layer in model.modules()
        if isinstance(layer, nn.Linear) and layer not in heads and min(layer.weight.shape) >= _MIN_SIDE
    }
    factors = _rate_factors(model, recipe)
    trained = [p for p in model.parameters() if p.requires_grad and p not in factors]
    groups = [
        {"params": [p for p in trained if p in matrices], "weight_decay": recipe.weight_decay},
        {
            "params": [p for p in trained if p not in matrices and p.dim() > 1],
            "weight_decay": recipe.weight_decay,
        },
        {"params": [p for p in trained if p.dim() == 1], "weight_decay": 0.0},
        *({"params": [p], "weight_decay": 0.0, "factor": factor} for p, factor in factors.items()),
    ]
    adam: dict[str, Any] = {"betas": (0.9, recipe.adam_beta2), "eps": recipe.adam_epsilon, "fused": True}
    if recipe.optimizer != "muon":
        return torch.optim.AdamW(groups, **adam)
    has_bf16 = model.device.type == "cuda" and cuda_has_bfloat16()
    return _Muon(groups, torch.bfloat16 if has_bf16 or recipe.precision == "bf16" else torch.float32, **adam)


def _rate_factors(model: PreTrainedModel, recipe: Recipe) -> dict[nn.Parameter, float]:
    factors: dict[nn.Parameter, float] = {}
    for module, factor in recipe.rate_factors.items():
        found = [p for name, p in model.named_parameters() if module in name.split(".")]
        if not found:
            raise ValueError(f"rate_factors names {module}, and the model has no such part.")
        factors |= {parameter: factor for parameter in found if parameter.requires_grad}
    return factors


class _Muon(torch.optim.AdamW):
    """Muon for the first group of parameters, and AdamW for the others.

    torch's own takes one matrix at a time, in bfloat16: many launches on a GPU, and emulation on most CPUs.
    """

    def __init__(self, groups: list[dict[str, Any]], dtype: torch.dtype, **settings: Any) -> None:
        super().__init__(groups, **settings)
        self._dtype = dtype
        self._step_supports_amp_scaling = False  # so the loss scaler skips a step that overflowed

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        group, by_shape = self.param_groups[0], defaultdict(list)
        for matrix in group["params"]:
            if matrix.grad is not None:
                by_shape[matrix.shape].append(matrix)
        for shape, matrices in by_shape.items():
            gradients, state = torch.stack([matrix.grad for matrix in matrices]), self.state[matrices[0]]
            if not state:  # AdamW looks for a step count in any state that it loads
                state.update(step=torch.zeros(()), momentum=torch.zeros_like(gradients))
            momentum = state["momentum"].lerp_(gradients, 1 - _MOMENTUM)
            updates = orthogonalized(gradients.lerp_(momentum, _MOMENTUM), self._dtype).contiguous()
            torch._foreach_mul_(matrices, 1 - group["lr"] * group["weight_decay"])
            torch._foreach_add_(
                matrices, updates.unbind(), alpha=-group["lr"] * _UPDATE_SIZE * max(shape) ** 0.5
            )
            for matrix in matrices:
                matrix.grad = None  # AdamW passes over these
        super().step()


def orthogonalized(matrices: torch.Tensor, dtype: torch.dtype = torch.float32) -> torch.Tensor:
    """Newton-Schulz iteration on [count, rows, columns], with products in `dtype`."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalized(matrices.mT, dtype).mT
    linear, cubic, quintic = _POLYNOMIAL
    result = (matrices / matrices.norm(dim=(1, 2), keepdim=True).clamp(min=1e-12)).to(dtype)
    for _ in range(_ROUNDS):
        gram = result @ result.mT
        result = result.baddbmm(gram.baddbmm(gram, gram, beta=cubic, alpha=quintic), result, beta=linear)
    return result.to(matrices.dtype)
