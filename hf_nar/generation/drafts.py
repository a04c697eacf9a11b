"""Drafts: translations that are given in part, with masks where the model is to fill them in."""

from typing import Any

import torch


def draft_lengths(
    draft: Any, config: Any, sentences: int, shortest: int, longest: int | None
) -> torch.Tensor:
    """How many tokens each row of a draft has before its </s>. Any other layout is refused."""
    if not torch.is_tensor(draft) or draft.is_floating_point() or draft.shape[:-1] != (sentences,):
        raise ValueError(f"decoder_input_ids must be a tensor of token ids with {sentences} rows.")
    is_end = draft == config.eos_token_id
    is_past_end = is_end.cumsum(dim=1) > is_end.long()
    if not (is_end.any(dim=1).all() and torch.equal(is_past_end, draft == config.pad_token_id)):
        raise ValueError(
            f"Each row of decoder_input_ids must be tokens and masks (id {config.mask_token_id}), then </s> "
            f"(id {config.eos_token_id}), then padding (id {config.pad_token_id}). It has no start token."
        )
    if not ((draft >= 0) & (draft < config.vocab_size)).all():
        raise ValueError(f"decoder_input_ids takes token ids from 0 to {config.vocab_size - 1}.")
    lengths = is_end.long().argmax(dim=1)
    if lengths.min() < shortest:
        raise ValueError(f"A draft in decoder_input_ids needs at least {shortest} tokens before its </s>.")
    if longest and lengths.max() > longest:
        raise ValueError("A draft in decoder_input_ids is longer than max_length or max_new_tokens allows.")
    return lengths
