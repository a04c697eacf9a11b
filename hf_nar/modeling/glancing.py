"""Glancing (Qian et al., 2021): the worse a first pass does, the more of the target a second one sees."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch
from torch import nn

from ..generation.masks import lowest
from .configuration import ParallelConfig


class GlancingConfig(ParallelConfig):
    """The settings of glancing, which `GLATConfig` describes."""

    glance_start: float = 0.5
    glance_end: float = 0.3
    glance_steps: int = 300_000


class UpdateCounter(nn.Module):
    """Counts optimiser steps by watching a parameter change, since the Trainer tells a model nothing.

    Counting forward passes would run fast under gradient accumulation.
    """

    count: torch.Tensor
    last_seen: torch.Tensor

    def __init__(self, size: int) -> None:
        super().__init__()
        self.register_buffer("count", torch.zeros((), dtype=torch.long))
        self.register_buffer("last_seen", torch.zeros(size))

    @torch.no_grad()
    def forward(self, watched: torch.Tensor) -> torch.Tensor:
        watched = watched.to(self.last_seen)
        self.count += (watched != self.last_seen).any()
        self.last_seen.copy_(watched)
        return self.count


@contextmanager
def first_pass(device: torch.device) -> Iterator[None]:
    """No gradients, and afterwards the generator is rewound, so that the second pass has the same dropout."""
    forked = [] if device.type == "cpu" else [device]
    with torch.no_grad(), torch.random.fork_rng(forked, device_type=device.type):
        yield
    torch.clear_autocast_cache()  # some versions of torch would reuse the casts that have no gradients


def glanced(
    config: GlancingConfig,
    updates: torch.Tensor,
    order: torch.Tensor,
    free: torch.Tensor,
    wrong: torch.Tensor,
) -> torch.Tensor:
    """The `free` positions to show: the first by `order`, and a share of as many as were `wrong`."""
    progress = (updates / max(config.glance_steps, 1)).clamp(max=1)
    ratio = config.glance_start + (config.glance_end - config.glance_start) * progress
    # The margin keeps 0.3 * 10 from rounding down to 2.
    return lowest(order, free, (ratio * wrong.sum(dim=1) + 1e-4).long())
