"""The lean loop's engine on a CPU: a graph for the encoder, one for a pass, and one for the output layer."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch
from onnxruntime import InferenceSession

from ...families.weights import Stack, Weights
from ..tree import Rows, Tree
from .graph import Graph, Value
from .layers import Attention, read_source, run_stack
from .output import OutputLayer

_CPU = torch.device("cpu")
# Attention reads the whole cache, so the cache grows a little at a time.
_SPARE_SLOTS = 12


class CpuEngine:
    """Runs a model's plain weights in int8."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self._output = OutputLayer(weights.output, keep=True)
        self.encoder, self.decoder = _encoder(weights), _decoder(weights.decoder)
        self._source_biases, self._target_biases = np.empty((0, 0, 0)), np.empty((0, 0))

    def start(self, sources: Sequence[Sequence[int]], max_tokens: int) -> "_Decoder":
        return _Decoder(self, sources, max_tokens)

    def logits(self, states: torch.Tensor) -> torch.Tensor:
        return self._output(states)

    def source_biases(self, width: int) -> np.ndarray:
        """The encoder's, as [1 or heads, queries, keys]."""
        if self._source_biases.shape[-1] < width:
            places = torch.arange(width)
            biases = self.weights.source_places.bias(places - places[:, None])
            self._source_biases = biases.permute(2, 0, 1).contiguous().numpy()
        return self._source_biases[:, :width, :width]

    def target_biases(self, max_tokens: int) -> np.ndarray:
        """The decoder's, as [1 or heads, steps back]. The last is for the slots that hold no ancestor."""
        if self._target_biases.shape[-1] <= max_tokens:
            biases = self.weights.target_places.bias(-torch.arange(max_tokens)).T.numpy()
            self._target_biases = np.pad(biases, ((0, 0), (0, 1)), constant_values=-np.inf)
        return self._target_biases


class _Decoder:
    """Encodes one batch of sentences, and runs the decoder over trees of their tokens."""

    def __init__(self, engine: CpuEngine, sources: Sequence[Sequence[int]], max_tokens: int) -> None:
        self._engine, self._biases = engine, engine.target_biases(max_tokens)
        rows = Rows([len(source) for source in sources], _CPU)
        self._padding = np.where(rows.is_real, np.float32(0), np.float32(-np.inf))[:, None, None]
        tokens = torch.from_numpy(np.fromiter(chain(*sources), np.int64))
        inputs = Attention.inputs(rows) | {
            "embedded": engine.weights.source_places.embed(tokens, torch.from_numpy(rows.places)).numpy(),
            "bias": engine.source_biases(rows.shape[1]) + self._padding,
        }
        names = [output.name for output in engine.encoder.get_outputs()]
        # Both caches are of [sentences, heads, positions, head width].
        self._source_cache = dict(zip(names, engine.encoder.run(names, inputs), strict=True))
        self._cache = {
            name.removeprefix("source_"): one[:, :, :0] for name, one in self._source_cache.items()
        }
        self._slots, self._binding = 0, engine.decoder.io_binding()

    def run(self, tree: Tree) -> torch.Tensor:
        if tree.width > self._slots:
            self._grow(tree.width + _SPARE_SLOTS)
        rows, weights = tree.rows, self._engine.weights
        embedded = weights.target_places.embed(torch.from_numpy(tree.tokens), torch.from_numpy(tree.depths))
        cells = np.empty((len(tree.slots), weights.decoder.heads, 3), np.int64)
        cells[..., 0], cells[..., 2] = rows.sentences[:, None], tree.slots[:, None]
        cells[..., 1] = np.arange(weights.decoder.heads)
        steps_back = tree.steps_back(self._slots)[rows.sources]
        inputs = Attention.inputs(rows) | {
            "embedded": embedded.numpy(),
            "cells": cells,
            "bias": np.ascontiguousarray(self._biases.take(steps_back, axis=1).swapaxes(0, 1)),
            "source_bias": self._padding.repeat(rows.shape[1], axis=2),
        }
        for name, array in inputs.items():
            self._binding.bind_cpu_input(name, array)
        states = np.empty(embedded.shape, np.float32)
        self._write_to("states", states)
        self._engine.decoder.run_with_iobinding(self._binding)
        return torch.from_numpy(states)

    def keep(self, sentences: list[int]) -> None:
        self._padding = self._padding[sentences]
        for cache in (self._cache, self._source_cache):
            for name in cache:
                cache[name] = cache[name][sentences]
        self._bind_caches()

    def _grow(self, slots: int) -> None:
        for name, old in self._cache.items():
            self._cache[name] = new = np.zeros((*old.shape[:2], slots, old.shape[-1]), np.float32)
            new[:, :, : self._slots] = old
        self._slots = slots
        self._bind_caches()

    def _bind_caches(self) -> None:
        for name, array in (self._cache | self._source_cache).items():
            self._binding.bind_cpu_input(name, array)
        for name, array in self._cache.items():  # with one buffer for both, an update copies nothing
            self._write_to(f"new_{name}", array)

    def _write_to(self, output: str, array: np.ndarray) -> None:
        self._binding.bind_output(output, "cpu", 0, np.float32, array.shape, array.ctypes.data)


def _encoder(weights: Weights) -> InferenceSession:
    graph = Graph()
    attention = Attention(graph, weights.encoder)
    attend = attention.to_each_other(graph.input("bias"))
    encoded = run_stack(graph, weights.encoder, graph.input("embedded"), attend)
    return graph.session(read_source(graph, weights.decoder, encoded, attention))


def _decoder(stack: Stack) -> InferenceSession:
    graph = Graph()
    attention, cells, bias = Attention(graph, stack), graph.input("cells", np.int64), graph.input("bias")
    outputs = {}

    def cached(name: str, packed: Value) -> Value:
        by_head = graph.reshape(packed, 0, stack.heads, -1)
        outputs[f"new_{name}"] = graph.run("ScatterND", graph.input(name), cells, by_head)
        return outputs[f"new_{name}"]

    def attend_to_ancestors(projected: Value, number: int) -> Value:
        queries, keys, values = graph.split(projected, 3)
        return attention(queries, cached(f"keys_{number}", keys), cached(f"values_{number}", values), bias)

    attend_to_source = attention.to_source(graph.input("source_bias"))
    states = run_stack(graph, stack, graph.input("embedded"), attend_to_ancestors, attend_to_source)
    return graph.session(outputs | {"states": states})
