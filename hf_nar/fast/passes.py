"""Decoder passes over trees of tokens.

Each sentence has one cache, in which a token takes any free slot and attends to its ancestors' slots. So
beams share their prefixes, nothing is reordered, and a draft is one more branch.
"""

from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np
import torch
from torch.nn import functional

from ..families.weights import Block, Stack, Weights

_FIRST_SLOTS = 64


class Rows:
    """Moves a batch's tokens between their packed and their padded form.

    Linear layers get the tokens of all sentences packed. Only attention and retrieval get them padded.
    """

    def __init__(self, counts: Sequence[int], device: torch.device) -> None:
        self.shape = len(counts), max(counts)
        self.is_real = np.arange(max(counts)) < np.array(counts)[:, None]
        self.sentences, self.places = torch.from_numpy(np.array(self.is_real.nonzero())).to(device)
        self._is_full = min(counts) == max(counts)

    def padded(self, packed: torch.Tensor) -> torch.Tensor:
        if self._is_full:
            return packed.unflatten(0, self.shape)
        padded = packed.new_zeros(*self.shape, *packed.shape[1:])
        padded[self.sentences, self.places] = packed
        return padded

    def packed(self, padded: torch.Tensor) -> torch.Tensor:
        return padded.flatten(0, 1) if self._is_full else padded[self.sentences, self.places]


class TreeDecoder:
    """Encodes one batch of sentences, and runs the decoder over trees of their tokens."""

    def __init__(
        self, weights: Weights, sources: Sequence[Sequence[int]], max_tokens: int, device: torch.device
    ) -> None:
        self._weights, self._device = weights, device
        rows = Rows([len(source) for source in sources], device)
        padding = np.where(rows.is_real, np.float32(0), np.float32(-np.inf))
        self._source_bias = torch.from_numpy(padding).to(device)[:, None, None]
        encoded = self._encode(torch.tensor(list(chain(*sources)), device=device), rows)

        decoder = weights.decoder
        # Both caches have, for each layer, [keys and values, sentences, heads, positions, head width].
        self._source_cache = [
            rows.padded(layer.read_source(encoded))
            .unflatten(-1, (2, decoder.heads, -1))
            .permute(2, 0, 3, 1, 4)
            .contiguous()
            for layer in decoder.layers
            if layer.read_source
        ]
        self._cache = [
            one.new_zeros(*one.shape[:3], _FIRST_SLOTS, one.shape[-1]) for one in self._source_cache
        ]
        self._states = encoded.new_zeros(len(sources), _FIRST_SLOTS, encoded.shape[-1])
        # By how far back an ancestor is. The last row is for the slots that hold none.
        self._bias = functional.pad(
            decoder.bias(-torch.arange(max_tokens, device=device)), (0, 0, 0, 1), value=-torch.inf
        )

    def run(
        self, rows: Rows, tokens: Sequence[int], paths: Sequence[Sequence[int]], ngram: int
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """Each token's state, packed, and the mean of its last `ngram` states, padded.

        A path is the slots of a token's ancestors and then its own.
        """
        slots, depths = [path[-1] for path in paths], [len(path) - 1 for path in paths]
        width = 1 + max(map(max, paths))
        self._make_room(width)
        no_ancestor = len(self._bias) - 1
        steps_back = np.full((len(paths), width), no_ancestor)
        for row, path in zip(steps_back, paths, strict=True):
            row[path] = np.arange(len(path) - 1, -1, -1)
        distances = rows.padded(torch.from_numpy(steps_back).to(self._device))
        bias = self._bias[distances].permute(0, 3, 1, 2).contiguous()
        token_ids, positions, slot_ids = torch.tensor([tokens, depths, slots], device=self._device)
        decoder = self._weights.decoder

        def attend_to_ancestors(projected: torch.Tensor, number: int) -> torch.Tensor:
            projected, cache = projected.view(len(tokens), 3, decoder.heads, -1), self._cache[number]
            cache.permute(1, 3, 0, 2, 4)[rows.sentences, slot_ids] = projected[:, 1:]
            return self._attend(rows, projected[:, 0], cache[:, :, :, :width], bias)

        def attend_to_source(queries: torch.Tensor, number: int) -> torch.Tensor:
            queries = queries.view(len(tokens), decoder.heads, -1)
            return self._attend(rows, queries, self._source_cache[number], self._source_bias)

        states = self._run_stack(
            decoder, decoder.embed(token_ids, positions), attend_to_ancestors, attend_to_source
        )
        if ngram == 1:
            return states, rows.padded(states)
        self._states[rows.sentences, slot_ids] = states
        is_recent = (distances < min(ngram, no_ancestor)).float()
        return states, is_recent @ self._states[:, :width] / is_recent.sum(dim=-1, keepdim=True)

    def keep(self, sentences: list[int]) -> None:
        self._cache = [one[:, sentences] for one in self._cache]
        self._source_cache = [one[:, sentences] for one in self._source_cache]
        self._source_bias, self._states = self._source_bias[sentences], self._states[sentences]

    def _encode(self, tokens: torch.Tensor, rows: Rows) -> torch.Tensor:
        encoder, positions = self._weights.encoder, torch.arange(rows.shape[1], device=self._device)
        bias = encoder.bias(positions - positions[:, None]).permute(2, 0, 1).contiguous() + self._source_bias

        def attend(projected: torch.Tensor, _: int) -> torch.Tensor:
            projected = projected.view(len(tokens), 3, encoder.heads, -1)
            return self._attend(
                rows, projected[:, 0], rows.padded(projected[:, 1:]).permute(2, 0, 3, 1, 4), bias
            )

        return self._run_stack(encoder, encoder.embed(tokens, rows.places), attend, attend)

    def _run_stack(
        self,
        stack: Stack,
        states: torch.Tensor,
        attend: Callable[[torch.Tensor, int], torch.Tensor],
        attend_to_source: Callable[[torch.Tensor, int], torch.Tensor],
    ) -> torch.Tensor:
        norm_first = self._weights.norm_first

        def enter(block: Block) -> torch.Tensor:
            return block.first(block.norm(states) if norm_first else states)

        def leave(block: Block, inner: torch.Tensor) -> torch.Tensor:
            total = block.last(inner).add_(states)
            return total if norm_first else block.norm(total)

        for number, layer in enumerate(stack.layers):
            states = leave(layer.attention, attend(enter(layer.attention), number))
            if layer.cross_attention:
                states = leave(layer.cross_attention, attend_to_source(enter(layer.cross_attention), number))
            states = leave(layer.feed_forward, enter(layer.feed_forward))
        return stack.finish(states)

    def _attend(
        self, rows: Rows, queries: torch.Tensor, keys_and_values: torch.Tensor, bias: torch.Tensor
    ) -> torch.Tensor:
        keys, values = keys_and_values.unbind()
        attended = functional.scaled_dot_product_attention(
            rows.padded(queries).transpose(1, 2), keys, values, bias, scale=self._weights.attention_scale
        )
        return rows.packed(attended.transpose(1, 2)).flatten(1)

    def _make_room(self, slots: int) -> None:
        if slots > self._states.shape[1]:
            self._cache = [functional.pad(one, (0, 0, 0, slots)) for one in self._cache]
            self._states = functional.pad(self._states, (0, 0, 0, slots))
