"""Running one system over a test set."""

import time
from collections.abc import Sequence
from typing import Any, NamedTuple

from transformers import PreTrainedModel

from ..families.batching import batches_by_length
from ..families.codec import Codec
from ..pipeline.backends.backend import Row, Task, ample_length
from ..pipeline.backends.choice import backend_for
from ..pipeline.setup import Setup
from ..retrieval.config import KNNConfig
from ..retrieval.store import Store
from ..text.flags import Flag


class Output(NamedTuple):
    """A system's translations of a test set, and what they cost."""

    texts: list[str]
    seconds: float | None = None
    passes: list[int] | None = None  # of a parallel model's decoder, for each sentence
    tokens: list[list[int]] | None = None  # the ids that a bare generate() wrote
    flags: list[list[Flag]] | None = None  # of each segment that went through the pipeline


def run_pipeline(setup: Setup, sources: Sequence[str], **options: Any) -> Output:
    """What `hf-nar translate` would write."""
    started = time.perf_counter()
    translations = [ranked[0] for ranked in setup.translate(sources, **options)]
    return Output(
        [translation.text for translation in translations],
        time.perf_counter() - started,
        [count for translation in translations for count in translation.passes] or None,
        flags=[translation.flags for translation in translations],
    )


def run_bare(
    model: PreTrainedModel,
    codec: Codec,
    sources: Sequence[str],
    batch_size: int,
    store: Store | None = None,
    knn_config: KNNConfig | None = None,
    **options: Any,
) -> Output:
    """What `generate()` writes, as in a paper: no exact matches, no splitting and no mending."""
    started = time.perf_counter()
    encoded = codec.encode_sources(sources)
    lengths = list(map(len, encoded))
    if max(lengths) > codec.max_tokens:
        raise ValueError(
            f"Sentence {lengths.index(max(lengths)) + 1} is over the model's {codec.max_tokens} tokens."
        )
    rows = [Row([])] * len(sources)
    for batch in batches_by_length(lengths, max_rows=batch_size, longest_first=True):
        limit = {"max_length": min(ample_length(lengths[batch[0]], codec), codec.max_tokens)}
        backend = backend_for(Task(model, codec, store, knn_config, limit | options))
        for index, ranked in zip(batch, backend.decode([encoded[i] for i in batch], None), strict=True):
            rows[index] = ranked[0]
    tokens, passes = [row.tokens for row in rows], [row.passes for row in rows if row.passes is not None]
    return Output(
        list(map(codec.decode_target, tokens)), time.perf_counter() - started, passes or None, tokens
    )
