"""Which backend serves a task."""

from ...families.codec import PromptCodec
from ...fast.parallel import suits_fast_mode
from .backend import Backend, Task
from .lean import lean_backend, lean_obstacle
from .parallel import ParallelBackend
from .prompted import PromptedBackend
from .stock import StockBackend, StockSearch


def backend_for(task: Task) -> Backend:
    if task.codec.family.is_parallel:
        return ParallelBackend(task)
    search = StockSearch(task)
    if lean := lean_backend(task, search):
        return lean
    if isinstance(task.codec, PromptCodec):
        return PromptedBackend(task, search, task.codec)
    return StockBackend(task, search)


def fast_mode_applies(task: Task) -> bool:
    """Whether `fast=True` would serve the task, with no warning and no error."""
    if task.codec.family.is_parallel:
        return suits_fast_mode(task.model)
    return lean_obstacle(task, StockSearch(task)) is None
