"""Work that several processes share."""

import os
from typing import Any

import torch


class Processes:
    """The processes that `accelerate launch` or `torchrun` started, or just this one."""

    def __init__(self, alone: bool = False) -> None:
        self._state = None
        if not alone and int(os.environ.get("WORLD_SIZE", 1)) > 1:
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
        if self._state:
            self._state.wait_for_everyone()

    def from_main(self, value: Any) -> Any:
        if not self._state:
            return value
        from accelerate.utils import broadcast_object_list

        return broadcast_object_list([value])[0]
