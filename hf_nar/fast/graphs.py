"""CUDA graphs. A pass over a few sentences is hundreds of tiny kernels, and launching them is its cost."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, NamedTuple

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel

# Past this many positions, a GPU's time goes to arithmetic, and a graph would only hold memory.
MAX_GRAPHED_POSITIONS = 8192
_MAX_GRAPHS = 128
_CHOOSING_ATTENTION = threading.RLock()

Function = Callable[..., Sequence[torch.Tensor]]


class _Graph(NamedTuple):
    """A captured CUDA graph, and the buffers that it reads and writes."""

    graph: Any
    inputs: list[torch.Tensor]
    outputs: Sequence[torch.Tensor]


class Graphs:
    """The graphs of functions that never wait for the host, for one thread at a time.

    They share their memory, so the next replay of any of them may overwrite the outputs.
    """

    def __init__(self, device: torch.device) -> None:
        self._device, self._stream = device, torch.cuda.Stream(device)
        self._graphs: OrderedDict[Hashable, _Graph] = OrderedDict()
        self._pool = torch.cuda.graph_pool_handle()

    def run(self, key: Hashable, function: Function, *inputs: torch.Tensor) -> Sequence[torch.Tensor]:
        """Replay the graph of `key`, captured if it is new. Later inputs may have fewer rows."""
        with torch.cuda.device(self._device):
            if key not in self._graphs:
                self._graphs[key] = self._capture(
                    function, [one.to(self._device, copy=True) for one in inputs]
                )
                if len(self._graphs) > _MAX_GRAPHS:
                    self._graphs.popitem(last=False)
            self._graphs.move_to_end(key)
            graph, buffers, outputs = self._graphs[key]
            for buffer, tensor in zip(buffers, inputs, strict=True):
                buffer[: len(tensor)].copy_(tensor, non_blocking=True)
            graph.replay()
        return outputs

    def __contains__(self, key: Hashable) -> bool:
        return key in self._graphs

    def _capture(self, function: Function, buffers: list[torch.Tensor]) -> _Graph:
        graph = torch.cuda.CUDAGraph()
        self._stream.wait_stream(torch.cuda.current_stream())
        # Not torch.cuda.graph(), which empties the allocator's cache each time.
        with torch.cuda.stream(self._stream):
            function(*buffers)  # libraries set themselves up on first use, which a graph cannot record
            graph.capture_begin(self._pool, capture_error_mode="thread_local")
            try:
                outputs = function(*buffers)
            finally:
                graph.capture_end()
        torch.cuda.current_stream().wait_stream(self._stream)
        return _Graph(graph, buffers, outputs)


class Graphed:
    """Replays a function that never waits for the host, and whose tensors all have independent rows.

    Rows are made up to a power of two, so that few graphs serve. The caller rounds the other dimensions.
    """

    def __init__(self, function: Function) -> None:
        self._function = function
        self._graphs: Graphs | None = None
        self._lock = threading.Lock()  # every call writes to the same buffers

    def __call__(self, *inputs: torch.Tensor) -> list[torch.Tensor]:
        rows = len(inputs[0])
        capacity = power_of_two(rows)
        shapes = (capacity, *((tensor.shape[1:], tensor.dtype) for tensor in inputs))
        with self._lock:
            self._graphs = self._graphs or Graphs(inputs[0].device)
            if shapes not in self._graphs:
                filling = torch.arange(capacity, device=inputs[0].device) % rows
                inputs = tuple(tensor[filling] for tensor in inputs)
            return [output[:rows].clone() for output in self._graphs.run(shapes, self._function, *inputs)]


@contextmanager
def graphable_attention() -> Iterator[None]:
    """Attention without cuDNN, which compiles a plan for each new shape.

    The choice is the whole process's, so threads that overlapped would put back each other's.
    """
    with _CHOOSING_ATTENTION, sdpa_kernel([SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]):
        yield


def power_of_two(least: int) -> int:
    return 1 << (least - 1).bit_length()
