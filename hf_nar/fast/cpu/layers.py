"""A Transformer's layers in a graph."""

from collections.abc import Callable
from typing import Any

import numpy as np

from ...families.weights import Block, Norm, Stack
from .graph import Graph, Value

# Each of transformers' names, with its operator and that one's attributes.
ACTIVATIONS: dict[str, tuple[str, dict[str, Any]]] = {
    "relu": ("Relu", {}),
    "gelu": ("Gelu", {}),
    **dict.fromkeys(("gelu_new", "gelu_fast", "gelu_pytorch_tanh"), ("FastGelu", {})),
    **dict.fromkeys(("silu", "swish"), ("QuickGelu", {"alpha": 1.0})),
}

# A stack is quickest on about this many tokens, whose states stay in the processor's cache.
TOKENS_AT_ONCE = 384

Attend = Callable[[Value, int], Value]  # takes a layer's projections, and its number


class Attention:
    """Attention for packed tokens, which are padded only for as long as it takes."""

    def __init__(self, graph: Graph, stack: Stack) -> None:
        self._graph, self._stack = graph, stack
        self._sources, self._places = graph.input("sources", np.int64), graph.input("places", np.int64)
        self._width = stack.layers[0].attention.last.shape[1]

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


def read_source(graph: Graph, decoder: Stack, encoded: Value) -> dict[str, Value]:
    """The keys and values of each layer's cross-attention, packed."""
    found: dict[str, Value] = {}
    for number, layer in enumerate(decoder.layers):
        assert layer.read_source is not None
        keys, values = graph.split(graph.product(encoded, layer.read_source), 2)
        found |= {f"source_keys_{number}": keys, f"source_values_{number}": values}
    return found


def run_stack(
    graph: Graph, stack: Stack, states: Value, attend: Attend, attend_to_source: Attend | None = None
) -> Value:
    def norm_before(block: Block) -> Norm | None:
        return block.norm if stack.norm_first else None

    def enter(block: Block) -> Value:
        return graph.product(states, block.first, norm=norm_before(block))

    def add(block: Block, result: Value) -> Value:
        total = graph.run("Add", result, states)
        return total if stack.norm_first else graph.norm(total, block.norm)

    def feed_forward(block: Block) -> Value:
        activation, attributes = ACTIVATIONS[stack.activation]
        if len(block.first.matrices) == 2:
            gates, values = graph.split(enter(block), 2)
            return graph.product(
                graph.run("Mul", graph.run(activation, gates, **attributes), values), block.last
            )
        if activation == "Relu":
            return graph.rectified_products(states, block.first, block.last, norm_before(block))
        return graph.product(graph.run(activation, enter(block), **attributes), block.last)

    for number, layer in enumerate(stack.layers):
        for block, mix in ((layer.attention, attend), (layer.cross_attention, attend_to_source)):
            if block and mix:
                states = add(block, graph.product(mix(enter(block), number), block.last))
        states = add(layer.feed_forward, feed_forward(layer.feed_forward))
    return graph.norm(states, stack.final_norm) if stack.final_norm else states
