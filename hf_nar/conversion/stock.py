"""Starting a CMLM or a GLAT, with or without CTC, from a T5, Marian or BART checkpoint."""

from typing import Any

import torch
from transformers import AutoConfig, AutoModelForSeq2SeqLM, PreTrainedModel, PreTrainedTokenizerBase

from ..families.codec import Codec
from ..families.registry import family_of

ARCHITECTURES = ("cmlm", "glat", "ctc")
# They start at zero, so that the stock model's function is undisturbed until training finds a use for them.
_NEW_INPUTS = ("embed_positions", "embed_remaining", "copy_value", "copy_query", "length_head", ".bias")


def convert_stock(
    model: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase,
    architecture: str,
    src_lang: str | None,
    tgt_lang: str | None,
    prefix: str | None = None,
) -> PreTrainedModel:
    """A parallel model with a stock model's weights, under a decoder that looks both ways.

    It must be fine-tuned before it translates.
    """
    if architecture not in ARCHITECTURES:
        raise ValueError(
            f"A stock model converts to one of {', '.join(ARCHITECTURES)}, not to {architecture}."
        )
    read_weights = family_of(model).parallel_weights
    if read_weights is None:
        raise ValueError(f"T5, Marian and BART models can be converted, and {type(model).__name__} cannot.")
    codec = Codec(model, tokenizer, src_lang, tgt_lang, prefix)
    with torch.no_grad():
        settings, weights = read_weights(model, codec.max_tokens)
    own: dict[str, Any] = {"reinject_positions": False} if architecture == "glat" else {}
    config = AutoConfig.for_model(
        architecture,
        vocab_size=len(weights["embed_tokens.weight"]),
        max_position_embeddings=codec.max_tokens,
        pad_token_id=tokenizer.pad_token_id,
        eos_token_id=codec.end_id,
        mask_token_id=spare_token_id(tokenizer),
        shift_token_id=codec.start_id,
        count_from_end=True,
        soft_copy=True,
        src_lang=src_lang,
        tgt_lang=tgt_lang,
        prefix=codec.prefix or None,
        **settings,
        **own,
    )
    converted = AutoModelForSeq2SeqLM.from_config(config)
    zeros = {
        name: torch.zeros_like(parameter)
        for name, parameter in converted.state_dict().items()
        if name.startswith("updates.") or any(part in name for part in _NEW_INPUTS)
    }
    converted.load_state_dict(zeros | weights)
    converted.tokenizer = tokenizer
    return converted.eval()


def spare_token_id(tokenizer: PreTrainedTokenizerBase) -> int:
    """The id for masked positions: the mask token, T5's first sentinel, or else the unknown token."""
    for token_id in (
        tokenizer.mask_token_id,
        tokenizer.get_vocab().get("<extra_id_0>"),
        tokenizer.unk_token_id,
    ):
        if token_id is not None:
            return token_id
    raise ValueError("The tokenizer has neither a mask token nor an unknown token.")
