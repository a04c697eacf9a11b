"""CUDA graphs. A pass over a few sentences is hundreds of tiny kernels, and launching them is its cost."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import torch

_MAX_GRAPHS = 128


class _Graph(NamedTuple):
    """A captured CUDA graph, and the buffers that it reads and writes."""

    graph: Any
    inputs: list[torch.Tensor]
    outputs: Sequence[torch.Tensor]


class Graphed:
    """Replays a function that never waits for the host, and whose tensors all have independent rows.

    Rows are made up to a power of two, so that few graphs serve. The caller rounds the other dimensions.
    """

    def __init__(self, function: Callable[..., Sequence[torch.Tensor]]) -> None:
        self._function = function
        self._graphs: OrderedDict[tuple[Any, ...], _Graph] = OrderedDict()
        self._pool = torch.cuda.graph_pool_handle()
        self._lock = threading.Lock()  # every call writes to the same buffers

    def __call__(self, *inputs: torch.Tensor) -> list[torch.Tensor]:
        rows = len(inputs[0])
        capacity = 1 << (rows - 1).bit_length()
        shapes = (capacity, *((tensor.shape[1:], tensor.dtype) for tensor in inputs))
        with self._lock, torch.cuda.device(inputs[0].device):
            if shapes not in self._graphs:
                self._graphs[shapes] = self._capture(inputs, capacity)
                if len(self._graphs) > _MAX_GRAPHS:
                    self._graphs.popitem(last=False)
            self._graphs.move_to_end(shapes)
            graph, buffers, outputs = self._graphs[shapes]
            for buffer, tensor in zip(buffers, inputs, strict=True):
                (buffer if rows == capacity else buffer[:rows]).copy_(tensor)
            graph.replay()
            # The graphs share their memory, so the next replay of any of them may overwrite these.
            return [output[:rows].clone() for output in outputs]

    def _capture(self, inputs: Sequence[torch.Tensor], capacity: int) -> _Graph:
        filling = torch.arange(capacity, device=inputs[0].device) % len(inputs[0])
        buffers = [tensor[filling] for tensor in inputs]
        if not self._graphs:
            self._stream = torch.cuda.Stream()
        graph = torch.cuda.CUDAGraph()
        self._stream.wait_stream(torch.cuda.current_stream())
        # Not torch.cuda.graph(), which empties the allocator's cache each time.
        with torch.cuda.stream(self._stream):
            self._function(*buffers)  # libraries set themselves up on first use, which a graph cannot record
            graph.capture_begin(self._pool, capture_error_mode="thread_local")
            try:
                outputs = self._function(*buffers)
            finally:
                graph.capture_end()
        torch.cuda.current_stream().wait_stream(self._stream)
        return _Graph(graph, buffers, outputs)
