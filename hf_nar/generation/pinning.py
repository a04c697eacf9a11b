"""Letting a parallel model fit the words around a term that was put into its translation."""

import torch
from transformers import PreTrainedModel

from ..families.runtime import device_of, evaluating
from .canvas import Canvas

_MIN_PROBABILITY = 0.5  # beside a term that it hardly knows, a model only guesses


def refine_around(model: PreTrainedModel, source: list[int], tokens: list[int], place: int) -> list[int]:
    """`tokens`, which end with </s>, with only the one at `place` predicted again."""
    device, config = device_of(model), model.config
    input_ids, labels = (torch.tensor([row], device=device) for row in (source, tokens))
    with evaluating(model):
        encoded = model.encode(input_ids, torch.ones_like(input_ids, dtype=torch.bool))
        canvas = Canvas.blank(config, model.target_lengths(labels), keep_states=False, keep_history=False)
        canvas.tokens[:, : len(tokens)] = labels
        masked = torch.zeros_like(canvas.free)
        masked[0, place] = True
        canvas.tokens[masked] = config.mask_token_id
        canvas.predict(model, encoded, torch.zeros(1, dtype=torch.long, device=device), masked, ~masked)
    is_sure = canvas.log_probs[0, place].exp() >= _MIN_PROBABILITY
    return canvas.tokens[0, : len(tokens)].tolist() if is_sure else tokens
