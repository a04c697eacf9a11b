"""The lean loop's engine on a CPU: a graph for the encoder, one for a pass, and one for the output layer."""

from collections.abc import Sequence
from itertools import chain

import numpy as np
import torch

from ...families.batching import batches_by_length
from ...families.weights import Stack, Weights
from ..tree import Rows, Tree
from .buffers import Buffers
from .graph import Graph, Value
from .layers import TOKENS_AT_ONCE, Attention, read_source, run_stack
from .output import OutputLayer
from .session import Binding, Session

_CPU = torch.device("cpu")
# Attention reads the whole cache, so the cache grows a little at a time.
_MIN_SPARE_SLOTS = 12
_SPARE_SLOTS_IN_BATCH = 24


class CpuEngine:
    """Runs a model's plain weights in int8."""

    def __init__(self, weights: Weights) -> None:
        self.weights = weights
        self._output = OutputLayer(weights.output, keep=True)
        self.encoder, self.decoder = _encoder(weights), _decoder(weights.decoder)
        self.buffers = Buffers(3)  # the source's cache, and the target's before and after it grows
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
    """Encodes one batch of sentences, and runs the decoder over trees of their tokens.

    Attention spends its time on reading the caches, so a sentence that has ended leaves them at once.
    """

    def __init__(self, engine: CpuEngine, sources: Sequence[Sequence[int]], max_tokens: int) -> None:
        self._engine, self._biases = engine, engine.target_biases(max_tokens)
        stack, lengths = engine.weights.decoder, list(map(len, sources))
        self._padding = _padding(Rows(lengths, _CPU))
        # Both caches are of [layers, keys and values, sentences, heads, positions, head width].
        head_width = stack.layers[0].attention.last.shape[1] // stack.heads
        shape = len(stack.layers), 2, len(sources), stack.heads
        self._source_cache = engine.buffers.zeros(*shape, max(lengths), head_width)
        self._cache = np.empty((*shape, 0, head_width), np.float32)
        self._held = np.arange(len(sources))  # the sentence in each row of the caches
        self._binding = Binding(engine.decoder)
        encoder = Binding(engine.encoder)
        _update_in_place(encoder, _by_name(self._source_cache, "source_"))
        for some in batches_by_length(lengths, TOKENS_AT_ONCE):
            self._encode(encoder, [sources[number] for number in some], np.array(some))

    def run(self, tree: Tree) -> torch.Tensor:
        rows, weights = tree.rows, self._engine.weights
        self._hold(rows.is_real[self._held, 0])
        if tree.width > self._cache.shape[-2]:
            self._grow(tree.width)
        embedded = weights.target_places.embed(torch.from_numpy(tree.tokens), torch.from_numpy(tree.depths))
        cache_rows = np.zeros(rows.shape[0], np.int64)
        cache_rows[self._held] = np.arange(len(self._held))
        sentences, sources = cache_rows[rows.sentences], rows.sources[self._held]
        steps_back = tree.steps_back(self._cache.shape[-2])[sources]
        inputs = {
            "embedded": embedded.numpy(),
            "sources": sources,
            "places": sentences * rows.shape[1] + rows.places,
            "cells": _cells(sentences, weights.decoder.heads, tree.slots),
            "bias": np.ascontiguousarray(self._biases.take(steps_back, axis=1).swapaxes(0, 1)),
            "source_bias": self._padding.repeat(rows.shape[1], axis=2),
        }
        states = np.empty(embedded.shape, np.float32)
        self._binding.read_from(inputs)
        self._binding.write_to({"states": states})
        self._binding.run()
        return torch.from_numpy(states)

    def keep(self, sentences: list[int]) -> None:
        numbers = {old: new for new, old in enumerate(sentences)}
        self._hold(np.isin(self._held, sentences))
        self._held = np.array([numbers[old] for old in self._held.tolist()])

    def _encode(self, encoder: Binding, sources: list[Sequence[int]], cache_rows: np.ndarray) -> None:
        rows, weights = Rows(list(map(len, sources)), _CPU), self._engine.weights
        tokens = torch.from_numpy(np.fromiter(chain(*sources), np.int64))
        inputs = {
            "embedded": weights.source_places.embed(tokens, torch.from_numpy(rows.places)).numpy(),
            "sources": rows.sources,
            "places": rows.sentences * rows.shape[1] + rows.places,
            "cells": _cells(cache_rows[rows.sentences], weights.decoder.heads, rows.places),
            "bias": self._engine.source_biases(rows.shape[1]) + _padding(rows),
        }
        encoder.read_from(inputs)
        encoder.run()

    def _hold(self, is_kept: np.ndarray) -> None:
        """Keep only some rows of the caches. The last rows fill the gaps, so that little is copied."""
        if is_kept.all():
            return
        count = int(is_kept.sum())
        gaps, fillers = np.flatnonzero(~is_kept[:count]), count + np.flatnonzero(is_kept[count:])

        for gap, filler in zip(gaps, fillers, strict=True):
            self._held[gap], self._padding[gap] = self._held[filler], self._padding[filler]
            for cache in (self._cache, self._source_cache):
                cache[:, :, gap] = cache[:, :, filler]
        self._held, self._padding = self._held[:count], self._padding[:count]
        self._cache, self._source_cache = self._cache[:, :, :count], self._source_cache[:, :, :count]
        self._bind_caches()

    def _grow(self, needed: int) -> None:
        old, slots = self._cache, needed + max(_MIN_SPARE_SLOTS, _SPARE_SLOTS_IN_BATCH // len(self._held))
        self._cache = self._engine.buffers.zeros(*old.shape[:-2], slots, old.shape[-1])
        self._cache[..., : old.shape[-2], :] = old
        self._bind_caches()

    def _bind_caches(self) -> None:
        self._binding.read_from(_by_name(self._source_cache, "source_"))
        _update_in_place(self._binding, _by_name(self._cache))


def _by_name(cache: np.ndarray, prefix: str = "") -> dict[str, np.ndarray]:
    return {
        f"{prefix}{part}_{number}": array
        for number, layer in enumerate(cache)
        for part, array in zip(("keys", "values"), layer, strict=True)
    }


def _padding(rows: Rows) -> np.ndarray:
    return np.where(rows.is_real, np.float32(0), np.float32(-np.inf))[:, None, None]


def _cells(cache_rows: np.ndarray, heads: int, positions: np.ndarray) -> np.ndarray:
    """Where each head of each token goes in a cache."""
    cells = np.empty((len(positions), heads, 3), np.int64)
    cells[..., 0], cells[..., 1], cells[..., 2] = cache_rows[:, None], np.arange(heads), positions[:, None]
    return cells


def _update_in_place(binding: Binding, cache: dict[str, np.ndarray]) -> None:
    binding.read_from(cache)
    binding.write_to({f"new_{name}": array for name, array in cache.items()})


class _CacheWriter:
    """Writes packed keys and values into caches that are inputs of a graph."""

    def __init__(self, graph: Graph, heads: int) -> None:
        self._graph, self._heads, self._cells = graph, heads, graph.input("cells", np.int64)
        self.outputs: dict[str, Value] = {}

    def __call__(self, name: str, packed: Value) -> Value:
        graph = self._graph
        written = graph.run(
            "ScatterND", graph.input(name), self._cells, graph.reshape(packed, 0, self._heads, -1)
        )
        self.outputs[f"new_{name}"] = written
        return written


def _encoder(weights: Weights) -> Session:
    graph = Graph()
    attend = Attention(graph, weights.encoder).to_each_other(graph.input("bias"))
    encoded = run_stack(graph, weights.encoder, graph.input("embedded"), attend)
    cached = _CacheWriter(graph, weights.decoder.heads)
    for name, packed in read_source(graph, weights.decoder, encoded).items():
        cached(name, packed)
    return graph.session(cached.outputs)


def _decoder(stack: Stack) -> Session:
    graph = Graph()
    attention, cached, bias = Attention(graph, stack), _CacheWriter(graph, stack.heads), graph.input("bias")

    def attend_to_ancestors(projected: Value, number: int) -> Value:
        queries, keys, values = graph.split(projected, 3)
        return attention(queries, cached(f"keys_{number}", keys), cached(f"values_{number}", values), bias)

    attend_to_source = attention.to_source(graph.input("source_bias"))
    states = run_stack(graph, stack, graph.input("embedded"), attend_to_ancestors, attend_to_source)
    return graph.session(cached.outputs | {"states": states})
