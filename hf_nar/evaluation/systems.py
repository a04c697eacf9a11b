"""Running one system over a test set."""

import logging
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext
from typing import Any, NamedTuple

from transformers import Pipeline, PreTrainedModel

from ..generation.logits_processor import KNNLogitsProcessor
from ..pipeline.decoder import counting_passes
from ..retrieval.codec import Codec
from ..retrieval.config import KNNConfig
from ..retrieval.datastore import Datastore
from ..retrieval.states import is_parallel, pad_rows

# With twice the source's tokens, this is more than a translation needs.
_SPARE_TOKENS = 16


class Output(NamedTuple):
    texts: list[str]
    seconds: float | None = None
    passes: list[int] | None = None  # of a parallel model's decoder, for each sentence
    tokens: list[list[int]] | None = None  # the ids that a bare generate() wrote


def run_pipeline(translator: Pipeline, sources: Sequence[str], **options: Any) -> Output:
    """What `hf-nar translate` would write."""
    started = time.perf_counter()
    with _without_flags(), counting_passes() as passes:
        results = translator(list(sources), **options)
    seconds = time.perf_counter() - started
    return Output([result["translation_text"] for result in results], seconds, passes or None)


def run_bare(
    model: PreTrainedModel,
    codec: Codec,
    sources: Sequence[str],
    batch_size: int,
    memory: Datastore | None = None,
    knn_config: KNNConfig | None = None,
    **options: Any,
) -> Output:
    """What `generate()` writes, as in a paper: no exact matches, no splitting and no mending."""
    started = time.perf_counter()
    encoded = codec.encode_sources(sources)
    order = sorted(range(len(encoded)), key=lambda index: -len(encoded[index]))
    if len(encoded[order[0]]) > codec.max_tokens:
        raise ValueError(f"Sentence {order[0] + 1} is over the model's {codec.max_tokens} tokens.")
    knn = None
    if is_parallel(model):
        options |= {"datastore": memory, "knn_config": knn_config, "return_dict_in_generate": True}
    elif memory is not None:
        knn = KNNLogitsProcessor(model, memory, knn_config=knn_config)
        options |= {"logits_processor": [knn]}
    tokens: list[list[int]] = [[]] * len(order)
    passes = [0] * len(order)
    for start in range(0, len(order), batch_size):
        batch = order[start : start + batch_size]
        input_ids, mask = pad_rows([encoded[i] for i in batch], codec.tokenizer.pad_token_id, model.device)
        inputs = {"input_ids": input_ids, "attention_mask": mask.long()}
        if is_parallel(model):
            output = model.generate(**inputs, **options)
            rows = output.sequences
            for index, count in zip(batch, output.num_passes.tolist(), strict=True):
                passes[index] = count
        else:
            limit = {"max_length": min(2 * input_ids.shape[1] + _SPARE_TOKENS, codec.max_tokens)}
            with knn or nullcontext():
                rows = model.generate(**inputs, **(codec.generate_options | limit | options))
        for index, row in zip(batch, rows.tolist(), strict=True):
            tokens[index] = row
    texts = list(map(codec.decode_target, tokens))
    return Output(texts, time.perf_counter() - started, passes if is_parallel(model) else None, tokens)


@contextmanager
def _without_flags() -> Iterator[None]:
    """Segments to check by hand are of no interest in a test set."""

    def is_other(record: logging.LogRecord) -> bool:
        return not str(record.msg).startswith("Check segment")

    logger = logging.getLogger("hf_nar.pipeline.task")
    logger.addFilter(is_other)
    try:
        yield
    finally:
        logger.removeFilter(is_other)
