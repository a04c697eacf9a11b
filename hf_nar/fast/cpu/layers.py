"""A Transformer's layers in a graph."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...families.weights import Block, Stack
from ..tree import Rows
from .graph import Graph, Value

# Each of transformers' names, with its operator and that one's attributes.
ACTIVATIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "relu": ("Relu", {}),
    "gelu": ("Gelu", {}),
    **dict.fromkeys(("gelu_new", "gelu_fast", "gelu_pytorch_tanh"), ("FastGelu", {})),
    **dict.fromkeys(("silu", "swish"), ("QuickGelu", {"alpha": 1.0})),
}

Attend = Callable[[Value, int], Value]  # takes a layer's projections, and its number


class Attention:
    """Attention for packed tokens, which are padded only for as long as it takes."""

    def __init__(self, graph: Graph, stack: Stack) -> None:
        self._graph, self._stack = graph, stack
        self._sources, self._places = graph.input("sources", np.int64), graph.input("places", np.int64)
        self._width = stack.layers[0].attention.last.shape[1]

    @staticmethod
    def inputs(rows: Rows) -> dict[str, np.ndarray]:
        """What a run of the graph needs to know of its tokens' places."""
        return {"sources": rows.sources, "places": rows.sentences * rows.shape[1] + rows.places}

    def padded(self, packed: Value) -> Value:
        return self._graph.run("Gather", packed, self._sources)

    def packed(self, padded: Value) -> Value:
        return self._graph.run("Gather", self._graph.reshape(padded, -1, self._width), self._places)

    def __call__(self, queries: Value, keys: Value, values: Value, bias: Value) -> Value:
        """Attend from packed queries.

        Keys and values are padded, or [sentences, heads, positions, head width]. The bias is
        [sentences, 1 or heads, queries, keys].
        """
        graph, settings = self._graph, {"num_heads": self._stack.heads, "scale": self._stack.attention_scale}
        mixed = graph.run("MultiHeadAttention", self.padded(queries), keys, values, "", "", bias, **settings)
        return self.packed(mixed)

    def to_each_other(self, bias: Value) -> Attend:
        """Self-attention with no cache."""

        def attend(projected: Value, _: int) -> Value:
            queries, keys, values = self._graph.split(projected, 3)
            return self(queries, self.padded(keys), self.padded(values), bias)

        return attend

    def to_source(self, bias: Value) -> Attend:
        """Cross-attention, to inputs of the graph that are named as `read_source` names its outputs."""

        def attend(queries: Value, number: int) -> Value:
            keys, values = (self._graph.input(f"source_{part}_{number}") for part in ("keys", "values"))
            return self(queries, keys, values, bias)

        return attend


def read_source(graph: Graph, decoder: Stack, encoded: Value, attention: Attention) -> dict[str, Value]:
    """The keys and values of each layer's cross-attention."""
    found = {}
    for number, layer in enumerate(decoder.layers):
        assert layer.read_source is not None
        projected = graph.split(graph.product(encoded, layer.read_source), 2)
        for part, packed in zip(("keys", "values"), projected, strict=True):
            by_head = graph.reshape(attention.padded(packed), 0, 0, decoder.heads, -1)
            found[f"source_{part}_{number}"] = graph.run("Transpose", by_head, perm=[0, 2, 1, 3])
    return found


def run_stack(
    graph: Graph, stack: Stack, states: Value, attend: Attend, attend_to_source: Attend | None = None
) -> Value:
    def enter(block: Block) -> Value:
        return graph.product(states, block.first, norm=block.norm if stack.norm_first else None)

    def leave(block: Block, inner: Value, is_positive: bool = False) -> Value:
        total = graph.run("Add", graph.product(inner, block.last, is_positive=is_positive), states)
        return total if stack.norm_first else graph.norm(total, block.norm)

    activation, attributes = ACTIVATIONS[stack.activation]
    for number, layer in enumerate(stack.layers):
        states = leave(layer.attention, attend(enter(layer.attention), number))
        if layer.cross_attention and attend_to_source:
            states = leave(layer.cross_attention, attend_to_source(enter(layer.cross_attention), number))
        inner = enter(layer.feed_forward)
        if len(layer.feed_forward.first.matrices) == 2:
            gates, values = graph.split(inner, 2)
            inner = graph.run("Mul", graph.run(activation, gates, **attributes), values)
            states = leave(layer.feed_forward, inner)
        else:
            inner = graph.run(activation, inner, **attributes)
            states = leave(layer.feed_forward, inner, is_positive=activation == "Relu")
    return graph.norm(states, stack.final_norm) if stack.final_norm else states
