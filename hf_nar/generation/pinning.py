"""Letting a parallel model fit the words around a term that was put into its translation."""

import torch
from transformers import PreTrainedModel

from ..families.runtime import device_of, evaluating
from .canvas import Canvas


def refine_around(
    model: PreTrainedModel, source: list[int], tokens: list[int], places: list[int]
) -> list[int]:
    """`tokens`, which end with </s>, with only those at `places` predicted again, one by one."""
    device, config = device_of(model), model.config
    input_ids, labels = (torch.tensor([row], device=device) for row in (source, tokens))
    with evaluating(model):
        encoded = model.encode(input_ids, torch.ones_like(input_ids, dtype=torch.bool))
        canvas = Canvas.blank(config, model.target_lengths(labels), keep_states=False, keep_history=False)
        canvas.tokens[:, : len(tokens)] = labels
        for place in places:
            masked = torch.zeros_like(canvas.free)
            masked[0, place] = True
            canvas.tokens[masked] = config.mask_token_id
            canvas.predict(model, encoded, torch.zeros(1, dtype=torch.long, device=device), masked, ~masked)
    return canvas.tokens[0, : len(tokens)].tolist()
