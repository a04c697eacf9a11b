"""The lean loop's engine in torch, for any device, in the model's own precision."""

from collections.abc import Callable, Sequence
from itertools import chain

import numpy as np
import torch
from torch.nn import functional
from transformers.activations import ACT2FN

from ..families.weights import Block, Linear, Stack, Weights
from .tree import Rows, Tree, TreeDecoder

_FIRST_SLOTS = 64

Attend = Callable[[torch.Tensor, int], torch.Tensor]  # takes a layer's projections, and its number


class TorchEngine:
    """Runs a model's plain weights in torch."""

    def __init__(self, weights: Weights) -> None:
        self.weights, self.device = weights, weights.output.matrices[0].device
        self._prepared: dict[int, tuple[torch.Tensor, torch.Tensor | None]] = {}
        self._activate = ACT2FN[weights.decoder.activation]

    def start(self, sources: Sequence[Sequence[int]], max_tokens: int) -> TreeDecoder:
        return _Decoder(self, sources, max_tokens)

    def logits(self, states: torch.Tensor) -> torch.Tensor:
        return self.multiply(self.weights.output, states).float()

    def multiply(self, linear: Linear, states: torch.Tensor) -> torch.Tensor:
        """The product, in the precision of the prepared matrix."""
        if id(linear) not in self._prepared:
            dtype = self._dtype_for(linear)
            matrix = torch.cat(linear.matrices) if len(linear.matrices) > 1 else linear.matrices[0]
            self._prepared[id(linear)] = (
                matrix.to(dtype),
                None if linear.bias is None else linear.bias.to(dtype),
            )
        matrix, bias = self._prepared[id(linear)]
        return functional.linear(states.to(matrix.dtype), matrix, bias)

    def run_stack(
        self, stack: Stack, states: torch.Tensor, attend: Attend, attend_to_source: Attend
    ) -> torch.Tensor:
        def enter(block: Block) -> torch.Tensor:
            return self.multiply(block.first, block.norm(states) if stack.norm_first else states)

        def leave(block: Block, inner: torch.Tensor) -> torch.Tensor:
            total = states + self.multiply(block.last, inner)  # in float32, since T5's would overflow
            return total if stack.norm_first else block.norm(total)

        for number, layer in enumerate(stack.layers):
            states = leave(layer.attention, attend(enter(layer.attention), number))
            if layer.cross_attention:
                states = leave(layer.cross_attention, attend_to_source(enter(layer.cross_attention), number))
            inner, *gated = enter(layer.feed_forward).chunk(len(layer.feed_forward.first.matrices), dim=-1)
            inner = self._activate(inner)
            states = leave(layer.feed_forward, inner * gated[0] if gated else inner)
        return stack.final_norm(states) if stack.final_norm else states

    def _dtype_for(self, linear: Linear) -> torch.dtype:
        return linear.matrices[0].dtype


class _Decoder:
    """Encodes one batch of sentences, and runs the decoder over trees of their tokens."""

    def __init__(self, engine: TorchEngine, sources: Sequence[Sequence[int]], max_tokens: int) -> None:
        self._engine, weights, device = engine, engine.weights, engine.device
        rows = Rows([len(source) for source in sources], device)
        padding = np.where(rows.is_real, np.float32(0), np.float32(-np.inf))
        self._source_bias = torch.from_numpy(padding).to(device)[:, None, None]
        encoded = self._encode(torch.tensor(list(chain(*sources)), device=device), rows)

        # Both caches have, for each layer, [keys and values, sentences, heads, positions, head width].
        self._source_cache = [
            rows.padded(engine.multiply(layer.read_source, encoded))
            .unflatten(-1, (2, weights.decoder.heads, -1))
            .permute(2, 0, 3, 1, 4)
            .contiguous()
            for layer in weights.decoder.layers
            if layer.read_source
        ]
        self._cache = [
            one.new_zeros(*one.shape[:3], _FIRST_SLOTS, one.shape[-1]) for one in self._source_cache
        ]
        # By how far back an ancestor is. The last row is for the slots that hold none.
        self._bias = functional.pad(
            weights.target_places.bias(-torch.arange(max_tokens, device=device)),
            (0, 0, 0, 1),
            value=-torch.inf,
        )

    def run(self, tree: Tree) -> torch.Tensor:
        rows, width, device = tree.rows, tree.width, self._engine.device
        if width > self._cache[0].shape[3]:
            self._cache = [functional.pad(one, (0, 0, 0, width)) for one in self._cache]
        distances = torch.from_numpy(tree.steps_back(width)[rows.sources]).to(device)
        bias = self._bias[distances].permute(0, 3, 1, 2).contiguous()
        tokens, depths, slots = torch.from_numpy(np.array([tree.tokens, tree.depths, tree.slots])).to(device)
        weights = self._engine.weights
        decoder = weights.decoder

        def attend_to_ancestors(projected: torch.Tensor, number: int) -> torch.Tensor:
            projected, cache = projected.view(len(tokens), 3, decoder.heads, -1), self._cache[number]
            cache.permute(1, 3, 0, 2, 4)[rows.index[0], slots] = projected[:, 1:]
            return _attend(decoder, rows, projected[:, 0], cache[:, :, :, :width], bias)

        def attend_to_source(queries: torch.Tensor, number: int) -> torch.Tensor:
            queries = queries.view(len(tokens), decoder.heads, -1)
            return _attend(decoder, rows, queries, self._source_cache[number], self._source_bias)

        states = weights.target_places.embed(tokens, depths)
        return self._engine.run_stack(decoder, states, attend_to_ancestors, attend_to_source)

    def keep(self, sentences: list[int]) -> None:
        self._cache = [one[:, sentences] for one in self._cache]
        self._source_cache = [one[:, sentences] for one in self._source_cache]
        self._source_bias = self._source_bias[sentences]

    def _encode(self, tokens: torch.Tensor, rows: Rows) -> torch.Tensor:
        encoder, places = self._engine.weights.encoder, self._engine.weights.source_places
        positions = torch.arange(rows.shape[1], device=tokens.device)
        bias = places.bias(positions - positions[:, None]).permute(2, 0, 1).contiguous() + self._source_bias

        def attend(projected: torch.Tensor, _: int) -> torch.Tensor:
            projected = projected.view(len(tokens), 3, encoder.heads, -1)
            keys_and_values = rows.padded(projected[:, 1:]).permute(2, 0, 3, 1, 4)
            return _attend(encoder, rows, projected[:, 0], keys_and_values, bias)

        return self._engine.run_stack(encoder, places.embed(tokens, rows.index[1]), attend, attend)


def _attend(
    stack: Stack, rows: Rows, queries: torch.Tensor, keys_and_values: torch.Tensor, bias: torch.Tensor
) -> torch.Tensor:
    keys, values = keys_and_values.unbind()
    attended = functional.scaled_dot_product_attention(
        rows.padded(queries).transpose(1, 2), keys, values, bias.to(keys.dtype), scale=stack.attention_scale
    )
    return rows.packed(attended.transpose(1, 2)).flatten(1)
