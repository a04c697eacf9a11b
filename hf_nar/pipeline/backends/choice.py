"""Which backend serves a task."""

from .backend import Backend, Task
from .lean import lean_backend
from .parallel import ParallelBackend
from .stock import StockBackend, StockSearch


def backend_for(task: Task) -> Backend:
    if task.codec.family.is_parallel:
        return ParallelBackend(task)
    search = StockSearch(task)
    return lean_backend(task, search) or StockBackend(task, search)
