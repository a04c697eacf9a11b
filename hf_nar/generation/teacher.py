"""Ranking a parallel model's hypotheses with an autoregressive model."""

from typing import Any

import torch
from transformers import PreTrainedModel

from ..families.batching import compact
from ..families.forcing import Pairs, label_log_probs, teacher_force
from ..families.registry import family_of
from ..families.runtime import evaluating
from .canvas import Canvas


def teacher_scores(
    teacher: PreTrainedModel,
    config: Any,
    input_ids: torch.Tensor,
    mask: torch.Tensor,
    owners: torch.Tensor,
    canvas: Canvas,
) -> torch.Tensor:
    """The mean log-probability, </s> included, that the teacher gives each hypothesis."""
    if not isinstance(teacher, PreTrainedModel) or family_of(teacher).is_parallel:
        raise TypeError("teacher must be an autoregressive Transformers model.")
    if teacher.config.vocab_size != config.vocab_size or not teacher.config.is_encoder_decoder:
        raise ValueError("teacher must be an encoder-decoder model with this model's vocabulary.")
    # Models with absolute positions need their padding on the right.
    input_ids, mask = compact(input_ids, mask, config.pad_token_id), compact(mask.long(), mask, 0)
    input_ids, mask, rows, tokens = (
        tensor.to(teacher.device) for tensor in (input_ids, mask, owners, canvas.tokens)
    )
    real = tokens != config.pad_token_id
    with evaluating(teacher):
        encoded = teacher.get_encoder()(input_ids=input_ids, attention_mask=mask)
        logits = teacher_force(
            teacher,
            teacher.generation_config.decoder_start_token_id,
            Pairs(input_ids[rows], mask[rows], tokens, real),
            encoder_outputs=type(encoded)(last_hidden_state=encoded[0][rows]),
        )
    log_probs = label_log_probs(logits, tokens).masked_fill(~real, 0.0)
    return (log_probs.sum(dim=1) / real.sum(dim=1)).to(owners.device)
