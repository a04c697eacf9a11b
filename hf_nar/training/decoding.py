"""A model's own translations, with none of the pipeline's splitting and mending."""

from collections.abc import Sequence
from typing import Any

from transformers import PreTrainedModel

from ..pipeline.decoder import Hypothesis, Request, make_decoder
from ..retrieval.codec import Codec
from ..retrieval.states import evaluating

_SPARE_TOKENS = 16


def default_batch_size(model: PreTrainedModel) -> int:
    return 32 if model.device.type == "cpu" else 256


def translate_plainly(
    model: PreTrainedModel, codec: Codec, sources: Sequence[str], batch_size: int, options: dict[str, Any]
) -> list[Hypothesis]:
    """A source that is too long for the model gets an empty hypothesis, marked as cut."""
    lengths = [len(ids) for ids in codec.encode_sources(sources)]
    order = sorted((i for i, n in enumerate(lengths) if n <= codec.max_tokens), key=lengths.__getitem__)
    hypotheses = [Hypothesis("", was_cut=True)] * len(sources)
    with evaluating(model):
        for start in range(0, len(order), batch_size):
            batch = order[start : start + batch_size]
            # A whole batch waits for one hypothesis that never ends.
            limit = min(2 * lengths[batch[-1]] + _SPARE_TOKENS, codec.max_tokens - 1)
            decoder = make_decoder(model, codec, None, None, options | {"max_new_tokens": limit})
            requests = [Request(sources[i], sources[i]) for i in batch]
            for index, ranked in zip(batch, decoder(requests, batch_size), strict=True):
                hypotheses[index] = ranked[0]
    return hypotheses
