"""Which backend serves a task."""

from ...families.codec import PromptCodec
from .backend import Backend, Task
from .lean import lean_backend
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
