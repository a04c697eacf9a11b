"""The lean loop's engine for CUDA: the encoder and each decoder pass are one graph's replay.

A graph has fixed shapes and addresses. So every size is rounded up to a power of two, and a batch's caches
lie in a workspace that later batches use again, with its graphs.
"""

import math
import weakref
from collections.abc import Hashable, Sequence
from typing import NamedTuple

import numpy as np
import torch
from torch.nn import functional

from ..families.weights import Linear, Stack, Weights
from .graphs import MAX_GRAPHED_POSITIONS, Function, Graphs, graphable_attention, power_of_two
from .passes import TorchEngine
from .tree import NO_ANCESTOR, Tree, TreeDecoder

_MIN_SOURCE_WIDTH = 32
_MIN_SLOTS = 64
_PADDING = -1


class _Sizes(NamedTuple):
    sentences: int
    source_width: int
    slots: int  # the last is for padding to write to


class _Caches(NamedTuple):
    source: torch.Tensor  # [sentences, source width, layers, keys and values, heads, head width]
    target: torch.Tensor  # the same, by slots
    source_bias: torch.Tensor  # [sentences, source width]


class _Workspace:
    """The memory of one batch's caches, and the graphs that are bound to it."""

    def __init__(self, decoder: Stack, dtype: torch.dtype, device: torch.device) -> None:
        width = decoder.layers[0].attention.last.shape[1]
        self._position = len(decoder.layers), 2, decoder.heads, width // decoder.heads
        self._memory = torch.empty(0, dtype=dtype, device=device)
        self._graphs: Graphs | None = None

    def caches(self, sizes: _Sizes) -> _Caches:
        """Caches of these sizes, all zeros. They take the place of the last."""
        sentences, source_width, slots = sizes
        source, target = ((sentences, width, *self._position) for width in (source_width, slots))
        shapes = source, target, (sentences, source_width)
        counts = list(map(math.prod, shapes))
        if sum(counts) > len(self._memory):
            self._memory = self._memory.new_empty(sum(counts))
            self._graphs = Graphs(self._memory.device) if self._memory.is_cuda else None
        parts = self._memory[: sum(counts)].zero_().split(counts)
        return _Caches(*map(torch.Tensor.view, parts, shapes))

    def run(self, key: Hashable, function: Function, inputs: np.ndarray) -> Sequence[torch.Tensor]:
        """`inputs` are [sentences, positions, ...]. The outputs last until the next run."""
        if self._graphs and math.prod(inputs.shape[:2]) <= MAX_GRAPHED_POSITIONS:
            return self._graphs.run(key, function, torch.from_numpy(inputs))
        return function(torch.from_numpy(inputs).to(self._memory.device))


class CudaEngine(TorchEngine):
    """Runs a model's plain weights in graphs. On another device, it runs the same code without them.

    With `halve`, a float32 model's layers multiply in bfloat16. Its output layer does not, because logits
    with 8 bits would often tie.
    """

    def __init__(self, weights: Weights, *, halve: bool) -> None:
        super().__init__(weights)
        self._halve = halve
        self.dtype = self._dtype_for(weights.decoder.layers[0].attention.first)
        self._idle: list[_Workspace] = []
        self._biases: dict[int, torch.Tensor] = {}

    def start(self, sources: Sequence[Sequence[int]], max_tokens: int) -> TreeDecoder:
        try:
            workspace = self._idle.pop()
        except IndexError:
            workspace = _Workspace(self.weights.decoder, self.dtype, self.device)
        decoder = _Decoder(self, workspace, sources)
        weakref.finalize(decoder, self._idle.append, workspace)
        return decoder

    def ancestor_bias(self, slots: int) -> torch.Tensor:
        """What heads add to an ancestor's score, by how far back it is. The last row is NO_ANCESTOR's."""
        if slots not in self._biases:
            bias = self.weights.target_places.bias(-torch.arange(slots, device=self.device))
            self._biases.setdefault(
                slots, functional.pad(bias, (0, 0, 0, 1), value=-torch.inf).to(self.dtype)
            )
        return self._biases[slots]

    def _dtype_for(self, linear: Linear) -> torch.dtype:
        own = super()._dtype_for(linear)
        halves = self._halve and own == torch.float32 and linear is not self.weights.output
        return torch.bfloat16 if halves else own


class _Decoder:
    """One batch of sentences in a workspace. Rows past its last sentence repeat others."""

    def __init__(self, engine: CudaEngine, workspace: _Workspace, sources: Sequence[Sequence[int]]) -> None:
        self._engine, self._workspace = engine, workspace
        width = power_of_two(max(_MIN_SOURCE_WIDTH, *map(len, sources)))
        self._sizes = _Sizes(power_of_two(len(sources)), width, _MIN_SLOTS)
        self._caches = workspace.caches(self._sizes)
        tokens = np.full(self._sizes[:2], _PADDING)
        for number, row in enumerate(tokens):
            source = sources[number % len(sources)]
            row[: len(source)] = source
        workspace.run(self._sizes, self._encode, tokens)

    def run(self, tree: Tree) -> torch.Tensor:
        if tree.width >= self._sizes.slots:
            self._move(list(range(self._sizes.sentences)), power_of_two(tree.width + 1))
        rows, count, slots = tree.rows, len(tree.tokens), self._sizes.slots
        places = power_of_two(rows.shape[1])
        # One copy to the device has all: for each place its token, depth and slot, a place to read a packed
        # state from, and how far back each slot is. Padding sees the first slot, so that no row is empty.
        plan = np.zeros((self._sizes.sentences * places, 4 + slots), np.int32)
        plan[:, 2], plan[:, 5:] = slots - 1, NO_ANCESTOR
        real = rows.sentences * places + rows.places
        plan[real, 0], plan[real, 1], plan[real, 2], plan[:count, 3] = (
            tree.tokens,
            tree.depths,
            tree.slots,
            real,
        )
        plan[real, 4:] = tree.steps_back(slots)
        (states,) = self._workspace.run(
            (self._sizes, places), self._decode, plan.reshape(-1, places, 4 + slots)
        )
        return states[:count].clone()

    def keep(self, sentences: list[int]) -> None:
        self._move(np.resize(sentences, power_of_two(len(sentences))).tolist(), self._sizes.slots)

    def _move(self, sentences: list[int], slots: int) -> None:
        index = torch.tensor(sentences, device=self._engine.device)
        kept = [cache[index] for cache in self._caches]
        self._sizes = self._sizes._replace(sentences=len(sentences), slots=slots)
        self._caches = self._workspace.caches(self._sizes)
        for cache, old in zip(self._caches, kept, strict=True):
            cache[:, : old.shape[1]] = old

    @graphable_attention()
    def _encode(self, tokens: torch.Tensor) -> Sequence[torch.Tensor]:
        engine, caches, weights = self._engine, self._caches, self._engine.weights
        encoder, is_real = weights.encoder, tokens != _PADDING
        positions = torch.arange(tokens.shape[1], device=tokens.device)
        caches.source_bias.masked_fill_(~is_real, -torch.inf)
        bias = weights.source_places.bias(positions - positions[:, None]).permute(2, 0, 1).to(engine.dtype)
        bias = (bias + caches.source_bias[:, None, None]).contiguous()

        def attend(projected: torch.Tensor, _: int) -> torch.Tensor:
            projected = projected.unflatten(-1, (3, encoder.heads, -1))
            return _attend(encoder, projected[:, :, 0], projected[:, :, 1:], bias)

        # The width may be past the model's last position.
        states = weights.source_places.embed(tokens * is_real, positions * is_real)
        states = engine.run_stack(encoder, states, attend, attend)
        for cache, layer in zip(caches.source.flatten(3).unbind(2), weights.decoder.layers, strict=True):
            assert layer.read_source is not None
            cache.copy_(engine.multiply(layer.read_source, states))
        return ()

    @graphable_attention()
    def _decode(self, plan: torch.Tensor) -> Sequence[torch.Tensor]:
        engine, caches, decoder = self._engine, self._caches, self._engine.weights.decoder
        plan = plan.long()
        tokens, depths, slots, packing = plan[..., :4].unbind(dim=-1)
        bias = engine.ancestor_bias(self._sizes.slots)[plan[..., 4:]].permute(0, 3, 1, 2).contiguous()
        sentences = torch.arange(len(plan), device=plan.device)[:, None]

        def attend_to_ancestors(projected: torch.Tensor, number: int) -> torch.Tensor:
            projected, cache = projected.unflatten(-1, (3, decoder.heads, -1)), caches.target[:, :, number]
            cache[sentences, slots] = projected[:, :, 1:]
            return _attend(decoder, projected[:, :, 0], cache, bias)

        def attend_to_source(queries: torch.Tensor, number: int) -> torch.Tensor:
            queries = queries.unflatten(-1, (decoder.heads, -1))
            return _attend(decoder, queries, caches.source[:, :, number], caches.source_bias[:, None, None])

        states = engine.weights.target_places.embed(tokens, depths)
        states = engine.run_stack(decoder, states, attend_to_ancestors, attend_to_source)
        return (states.flatten(0, 1)[packing.flatten()],)


def _attend(
    stack: Stack, queries: torch.Tensor, keys_and_values: torch.Tensor, bias: torch.Tensor
) -> torch.Tensor:
    """`queries` are [sentences, positions, heads, head width], and so are the keys and the values."""
    keys, values = keys_and_values.permute(2, 0, 3, 1, 4)
    attended = functional.scaled_dot_product_attention(
        queries.transpose(1, 2), keys, values, bias, scale=stack.attention_scale
    )
    return attended.transpose(1, 2).flatten(2)
