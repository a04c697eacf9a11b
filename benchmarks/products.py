"""The bare matrix products of a piece of work: the limit that no tuning round them can pass."""

from collections.abc import Callable
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode

_PRODUCTS = {"linear", "addmm", "mm", "linear_dynamic", "linear_with_input_q_dq_qweight_dq_output_fp32"}


class Products(TorchDispatchMode):
    """Records the products with weights that `work` does, to do them again and nothing else."""

    def __init__(self, work: Callable[[], object]) -> None:
        super().__init__()
        self.calls: list[tuple[Any, tuple[Any, ...]]] = []
        with self:
            work()

    def __torch_dispatch__(
        self, func: Any, types: Any, args: tuple[Any, ...] = (), kwargs: Any = None
    ) -> Any:
        if func.overloadpacket.__name__ in _PRODUCTS:
            self.calls.append((func, args))
        return func(*args, **(kwargs or {}))

    @torch.inference_mode()
    def repeat(self) -> None:
        for product, arguments in self.calls:
            product(*arguments)
