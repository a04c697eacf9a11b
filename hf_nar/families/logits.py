"""What keys need of an output layer, without holding its logits."""

import torch
from torch import nn

# A slice of the logits stays in a CPU's cache. All of them at once need fresh memory for every batch.
_TOKENS_PER_CPU_SLICE = 1024


def is_plain(layer: nn.Module) -> bool:
    """Whether a layer is not quantised, adapted, or one whose weights accelerate fetches when called."""
    return type(layer) is nn.Linear and not hasattr(layer, "_hf_hook")


def scan_vocabulary(
    states: torch.Tensor, layer: nn.Linear, added: torch.Tensor | None, labels: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """For each of `states`, its label's log-probability and the likeliest token. `added` joins the logits."""
    size = _TOKENS_PER_CPU_SLICE if states.is_cpu else layer.out_features
    lowest = torch.finfo(torch.float32).min
    highest = torch.full(labels.shape, lowest, device=states.device)
    total, wanted, best = torch.zeros_like(highest), torch.zeros_like(highest), torch.zeros_like(labels)
    for start in range(0, layer.out_features, size):
        part = slice(start, start + size)
        logits = nn.functional.linear(states, layer.weight[part]).float()
        for bias in (layer.bias, added):
            if bias is not None:
                logits += bias[part]
        places = (labels - start).clamp(0, logits.shape[1] - 1)
        wanted = torch.where(labels >= start, logits.gather(1, places[:, None])[:, 0], wanted)
        before, highest = highest, highest.maximum(logits.amax(dim=1))
        is_new = highest > before
        best[is_new] = start + logits[is_new].argmax(dim=1)
        total = total * (before - highest).exp() + logits.sub_(highest[:, None]).exp_().sum(dim=1)
    return wanted - highest - total.log(), best
