"""Reading a batch of prompts into a decoder-only model's cache, paying once for what they share."""

import copy
from collections.abc import Sequence
from os.path import commonprefix

import torch
from torch import nn
from transformers import DynamicCache, PreTrainedModel
from transformers.cache_utils import DynamicLayer, DynamicSlidingWindowLayer

from .batching import batches_by_length, pad_rows
from .runtime import device_of

_TOKENS_PER_RUN = {"cpu": 512, "accelerator": 8192}


def can_prefill(model: PreTrainedModel) -> bool:
    """Whether a model's cache is only keys and values for each position, as a recurrent model's is not."""
    if not model._supports_default_dynamic_cache():  # noqa: SLF001
        return False
    layers = DynamicCache(config=model.config).layers
    return bool(layers) and all(type(layer) in (DynamicLayer, DynamicSlidingWindowLayer) for layer in layers)


def shared_start(model: PreTrainedModel, rows: Sequence[list[int]]) -> tuple[int, DynamicCache]:
    """How many first tokens the rows share, short of any row's last, and a cache of one row with them."""
    count, cache = len(commonprefix([row[:-1] for row in rows])) if rows[1:] else 0, DynamicCache()
    if count:
        _extend(model, cache, [rows[0][:count]])
    return count, cache


def prefill(model: PreTrainedModel, rows: Sequence[list[int]]) -> DynamicCache:
    """The cache of the rows as if they were padded on the left. Next to no padding is run."""
    (shared, start), width = shared_start(model, rows), max(map(len, rows))
    max_tokens = _TOKENS_PER_RUN["cpu" if device_of(model).type == "cpu" else "accelerator"]
    whole: dict[tuple[int, int], torch.Tensor] = {}  # each layer's keys and values
    for batch in batches_by_length([len(row) - shared for row in rows], max_tokens):
        cache = copy.deepcopy(start)
        cache.batch_repeat_interleave(len(batch))
        _extend(model, cache, [rows[index][shared:] for index in batch])
        for depth, layer in enumerate(cache.layers):
            for side, found in enumerate((layer.keys, layer.values)):  # [rows, heads, positions, width]
                if (depth, side) not in whole:
                    whole[depth, side] = found.new_zeros(len(rows), found.shape[1], width, found.shape[3])
                for place, index in enumerate(batch):
                    whole[depth, side][index, :, -len(rows[index]) :] = found[place, :, : len(rows[index])]
    cache = DynamicCache()
    for depth in range(len(whole) // 2):
        cache.update(whole.pop((depth, 0)), whole.pop((depth, 1)), depth)
    return cache


def _extend(model: PreTrainedModel, cache: DynamicCache, rows: Sequence[list[int]]) -> None:
    def without_logits(_: nn.Module, given: tuple[torch.Tensor]) -> torch.Tensor:
        return given[0][:, :0]

    # No token sees those after it, so padding on the right needs no mask.
    with model.get_output_embeddings().register_forward_pre_hook(without_logits):
        model(input_ids=pad_rows(rows, rows[0][0], device_of(model))[0], cache=cache, use_cache=True)
