"""Work that several processes share."""

import os
from datetime import timedelta
from functools import cache
from typing import Any

import torch

_PATIENCE = timedelta(days=30)


@cache
def _patient_group() -> Any:
    """All processes, as a group that can wait while one of them indexes a large store.

    The default group gives up after ten minutes on GPUs. A process that dies still ends the wait at once.
    """
    return torch.distributed.new_group(backend="gloo", timeout=_PATIENCE)


def is_one_of_several() -> bool:
    return int(os.environ.get("WORLD_SIZE", 1)) > 1


class Processes:
    """The processes that `accelerate launch` or `torchrun` started, or just this one."""

    def __init__(self, alone: bool = False) -> None:
        self._state = None
        if not alone and is_one_of_several():
            from accelerate import PartialState

            # Without cpu=True, each process of a CPU launch believes that it is the only one.
            self._state = PartialState(cpu=not torch.accelerator.is_available())
        self.rank: int = self._state.process_index if self._state else 0
        self.count: int = self._state.num_processes if self._state else 1
        self.device: torch.device | None = self._state.device if self._state else None

    def place(self, model: torch.nn.Module) -> None:
        if self.device and not getattr(model, "hf_device_map", None):
            model.to(self.device)

    def wait(self) -> None:
        if self._group:
            torch.distributed.barrier(self._group)

    def from_main(self, value: Any) -> Any:
        values = [value]
        if self._group:
            torch.distributed.broadcast_object_list(values, group=self._group, src=0)
        return values[0]

    def to_main(self, value: Any) -> list[Any]:
        """For the main process, every process's value."""
        values = [value] * self.count
        if self._group:
            torch.distributed.gather_object(value, None if self.rank else values, group=self._group, dst=0)
        return values

    @property
    def _group(self) -> Any:
        return _patient_group() if self.count > 1 else None
