"""A parallel model of a stock model's size, for timing alone. Its output is nonsense."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer, PreTrainedModel

from hf_nar.conversion.stock import convert_stock
from hf_nar.families.codec import Codec
from hf_nar.text.entries import Entry


def untrained(stock: str, architecture: str, entries: Sequence[Entry], src: str, tgt: str) -> PreTrainedModel:
    """It decodes `entries` at their references' lengths, so it does the work that a trained one would."""
    tokenizer = AutoTokenizer.from_pretrained(stock)
    model = convert_stock(
        AutoModelForSeq2SeqLM.from_pretrained(stock), tokenizer, architecture, src, tgt, prefix=""
    )
    # Nonsense may settle sooner than a translation would, so no pass is skipped.
    model.generation_config.mask_repeat_variant = "W"
    codec = Codec(model, tokenizer, src, tgt)
    sources = codec.encode_sources([entry.source for entry in entries])
    targets = codec.encode_targets([entry.target for entry in entries])
    known = {tuple(source): len(target) - 1 for source, target in zip(sources, targets, strict=True)}
    predict = partial(type(model).likeliest_lengths, model)

    def likeliest_lengths(source: Any, count: int) -> torch.Tensor:
        predicted = predict(source, count)  # for its cost
        rows = zip(source.input_ids.tolist(), source.real.sum(dim=1).tolist(), strict=True)
        lengths = torch.tensor([known[tuple(ids[:length])] for ids, length in rows])
        return (lengths[:, None] + torch.arange(count) - count // 2).clamp(min=1).to(predicted)

    model.likeliest_lengths = likeliest_lengths
    return model
