"""A model's own translations, with none of the pipeline's splitting and mending."""

from collections.abc import Sequence
from typing import Any

from transformers import PreTrainedModel

from ..families.batching import batches_by_length
from ..families.codec import Codec
from ..families.runtime import evaluating
from ..pipeline.backends.backend import Task, ample_length
from ..pipeline.decoder import Decoder, Hypothesis, Request


def default_batch_size(model: PreTrainedModel) -> int:
    return 32 if model.device.type == "cpu" else 256


def translate_plainly(
    model: PreTrainedModel, codec: Codec, sources: Sequence[str], batch_size: int, options: dict[str, Any]
) -> list[Hypothesis]:
    """One hypothesis for each source, with no memory, splitting or mending.

    A source that is too long for the model gets an empty hypothesis, marked as cut.
    """
    lengths = [len(ids) for ids in codec.encode_sources(sources)]
    fitting = [index for index, length in enumerate(lengths) if length <= codec.max_tokens]
    hypotheses = [Hypothesis("", was_cut=True)] * len(sources)
    with evaluating(model):
        for places in batches_by_length([lengths[index] for index in fitting], max_rows=batch_size):
            batch = [fitting[place] for place in places]
            # A whole batch waits for one hypothesis that never ends.
            limit = min(ample_length(lengths[batch[-1]], codec), codec.max_tokens - 1)
            decoder = Decoder(Task(model, codec, None, None, options | {"max_new_tokens": limit}))
            requests = [Request(sources[i], sources[i]) for i in batch]
            for index, ranked in zip(batch, decoder(requests, batch_size), strict=True):
                hypotheses[index] = ranked[0]
    return hypotheses
