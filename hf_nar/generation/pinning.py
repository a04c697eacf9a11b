"""Letting a parallel model fit the words around a term that was put into its translation."""

import torch
from transformers import PreTrainedModel

from ..families.runtime import device_of, evaluating

_MIN_PROBABILITY = 0.5  # beside a term that it hardly knows, a model only guesses


def refine_around(model: PreTrainedModel, source: list[int], tokens: list[int], place: int) -> list[int]:
    """`tokens`, which end with </s>, with only the one at `place` predicted again."""
    device, config = device_of(model), model.config
    input_ids, labels = (torch.tensor([row], device=device) for row in (source, tokens))
    with evaluating(model):
        encoded = model.encode(input_ids, torch.ones_like(input_ids, dtype=torch.bool))
        read, position = model.masked_at(encoded, labels, place)
        states = model.decode(read, read != config.mask_token_id, encoded)
        log_prob, token = model.best_tokens(states[0, position])
    is_sure = log_prob.exp() >= _MIN_PROBABILITY and token != config.eos_token_id
    return [*tokens[:place], int(token), *tokens[place + 1 :]] if is_sure else tokens
