"""A parallel model's stacks of layers as graphs. What leads up to a stack stays the model's own code."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
import torch

from ...families.weights import Layer, Linear, Stack
from ...generation.source import KeyValues
from .graph import Graph, Value
from .layers import TOKENS_AT_ONCE, Attend, Attention, read_source, run_stack
from .local_attention import Locality, attend_locally
from .session import Session


class StackWeights(NamedTuple):
    """A parallel model's encoder or decoder as plain weights."""

    stack: Stack
    localities: Mapping[int, Locality]  # of the layers whose cross-attention is context-aware


class _Packing:
    """Moves a batch between its padded form, with padding anywhere, and the packed one of a graph."""

    def __init__(self, real: torch.Tensor) -> None:
        self._real = real.numpy()
        self._places = np.flatnonzero(self._real)
        self._is_full = len(self._places) == self._real.size
        self.inputs = {
            "sources": (self._real.cumsum() - 1).clip(0).reshape(real.shape),
            "places": self._places,
        }

    def packed(self, padded: torch.Tensor) -> np.ndarray:
        flat = padded.numpy().reshape(self._real.size, -1)
        return flat if self._is_full else flat[self._places]

    def padded(self, packed: np.ndarray) -> torch.Tensor:
        if self._is_full:
            return torch.from_numpy(packed.reshape(*self._real.shape, -1))
        padded = np.zeros((*self._real.shape, packed.shape[1]), np.float32)
        padded[self._real] = packed
        return torch.from_numpy(padded)


class StackGraphs:
    """Stands in for a stack's `run_layers` and `read_source`, in int8. Padding comes out as zeros."""

    def __init__(self, weights: StackWeights) -> None:
        self._weights = weights
        self._passes: dict[tuple[bool, bool], Session] = {}
        self._reader = _reader(weights.stack) if weights.stack.layers[0].read_source else None

    def read_source(self, encoded: torch.Tensor, real: torch.Tensor) -> list[KeyValues]:
        assert self._reader is not None
        packing = _Packing(real)
        found = self._reader(packing.inputs | {"states": packing.packed(encoded)})
        tensors = list(map(torch.from_numpy, found))
        return list(map(KeyValues, tensors[::2], tensors[1::2]))

    def run_layers(
        self,
        states: torch.Tensor,
        allowed: torch.Tensor,
        real: torch.Tensor,
        source: list[KeyValues] | None = None,
        source_allowed: torch.Tensor | None = None,
        context: torch.Tensor | None = None,
        added: torch.Tensor | None = None,
    ) -> torch.Tensor:
        kind = context is not None, added is not None
        if kind not in self._passes:
            self._passes[kind] = _pass(self._weights, *kind)
        given = {"states": states, "context": context, "added": added}
        by_row = {"bias": _bias(allowed, *real.shape)}
        if source is not None and source_allowed is not None:
            by_row["source_bias"] = _bias(source_allowed, *real.shape)
            for number, (keys, values) in enumerate(source):
                by_row |= {f"source_keys_{number}": keys.numpy(), f"source_values_{number}": values.numpy()}

        def run(rows: slice) -> torch.Tensor:
            packing = _Packing(real[rows])
            inputs = {name: packing.packed(one[rows]) for name, one in given.items() if one is not None}
            inputs |= packing.inputs | {name: one[rows] for name, one in by_row.items()}
            return packing.padded(self._passes[kind](inputs)[0])

        step = math.ceil(len(real) / math.ceil(int(real.sum()) / TOKENS_AT_ONCE))
        return torch.cat([run(slice(start, start + step)) for start in range(0, len(real), step)])


def log_probs_graph(linear: Linear) -> Callable[[torch.Tensor], torch.Tensor]:
    """An output layer and its softmax, for states of any shape."""
    graph, (outputs, inputs) = Graph(), linear.shape
    logits = graph.product(graph.input("states"), linear, is_mixed=True)
    session = graph.session({"log_probs": graph.run("LogSoftmax", logits)})

    def log_probs(states: torch.Tensor) -> torch.Tensor:
        (found,) = session({"states": states.numpy().reshape(-1, inputs)})
        return torch.from_numpy(found.reshape(*states.shape[:-1], outputs))

    return log_probs


def _bias(allowed: torch.Tensor, rows: int, queries: int) -> np.ndarray:
    """A mask or biases, as biases for each query of each row."""
    bias = allowed.numpy()
    if bias.dtype == bool:
        bias = np.where(bias, np.float32(0), np.float32(-np.inf))
    return np.broadcast_to(bias, (rows, bias.shape[1], queries, bias.shape[3]))


def _reader(stack: Stack) -> Session:
    graph = Graph()
    attention = Attention(graph, stack)

    def by_head(packed: Value) -> Value:
        padded = graph.reshape(attention.padded(packed), 0, 0, stack.heads, -1)
        return graph.run("Transpose", padded, perm=[0, 2, 1, 3])

    read = read_source(graph, stack, graph.input("states"))
    return graph.session({name: by_head(packed) for name, packed in read.items()})


def _pass(weights: StackWeights, has_context: bool, has_added: bool) -> Session:
    graph, stack = Graph(), weights.stack
    attention, states, bias = Attention(graph, stack), graph.input("states"), graph.input("bias")
    context, added = (
        graph.input(name) if has else "" for name, has in (("context", has_context), ("added", has_added))
    )
    source_bias = graph.input("source_bias") if stack.layers[0].cross_attention else ""

    def to_context(layer: Layer) -> tuple[Layer, Attend]:
        """The layer with only the queries left in its first product. Keys and values are the context's."""
        (query, *others), both = layer.attention.first
        biases = (None, None) if both is None else (both[: len(query)], both[len(query) :])
        norm = layer.attention.norm if stack.norm_first else None
        read = graph.split(graph.product(context, Linear(tuple(others), biases[1]), norm=norm), 2)
        keys, values = map(attention.padded, read)
        layer = layer._replace(attention=layer.attention._replace(first=Linear((query,), biases[0])))
        return layer, lambda queries, _: attention(queries, keys, values, bias)

    def to_source(number: int) -> Attend:
        def attend(queries: Value, _: int) -> Value:
            if number not in weights.localities:
                return attention.to_source(source_bias)(queries, number)
            keys, values = (graph.input(f"source_{part}_{number}") for part in ("keys", "values"))
            padded = attention.padded(queries)
            return attention.packed(
                attend_locally(graph, stack, weights.localities[number], padded, keys, values, source_bias)
            )

        return attend

    for number, whole in enumerate(stack.layers):
        layer, attend = to_context(whole) if context else (whole, attention.to_each_other(bias))
        states = graph.run("Add", states, added) if added else states
        alone = stack._replace(layers=[layer], final_norm=None)
        states = run_stack(graph, alone, states, attend, to_source(number))
    return graph.session({"result": graph.norm(states, stack.final_norm) if stack.final_norm else states})
