"""CCAN's context-aware cross-attention in a graph."""

from typing import NamedTuple

import numpy as np
import torch

from ...families.weights import Stack
from .graph import Graph, Value


class Locality(NamedTuple):
    """How far local attention reaches, and the gate that mixes it with ordinary attention."""

    radius: int
    gate_weight: torch.Tensor  # [1, head width]
    gate_bias: torch.Tensor


def attend_locally(
    graph: Graph, stack: Stack, locality: Locality, queries: Value, keys: Value, values: Value, bias: Value
) -> Value:
    """Attend from padded queries, to keys and values of [sentences, heads, positions, head width]."""
    run, constant = graph.run, graph.constant
    by_head = run("Transpose", graph.reshape(queries, 0, 0, stack.heads, -1), perm=[0, 2, 1, 3])
    scaled = run("Mul", by_head, constant(stack.attention_scale))
    scores = run("Add", run("MatMul", scaled, run("Transpose", keys, perm=[0, 1, 3, 2])), bias)

    count = run("Gather", run("Shape", scores), constant(3, np.int64))
    places = run("Range", constant(0, np.int64), count, constant(1, np.int64))
    distances = run("Abs", run("Sub", places, run("ArgMax", scores, axis=3)))
    is_far = run("Greater", distances, constant(locality.radius, np.int64))
    local = run("Softmax", run("Where", is_far, constant(-np.inf), scores))

    opening = run(
        "Add", run("MatMul", scaled, constant(locality.gate_weight.T)), constant(locality.gate_bias)
    )
    weights = run(
        "Add", local, run("Mul", run("Sigmoid", opening), run("Sub", run("Softmax", scores), local))
    )
    return run("Transpose", run("MatMul", weights, values), perm=[0, 2, 1, 3])
