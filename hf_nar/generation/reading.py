"""Starting a decoder-only model on its prompts, and running it along the beams of other prompts."""

from collections.abc import Sequence
from inspect import signature
from typing import Any

import torch
from torch import nn
from transformers import PreTrainedModel

from ..families.batching import pad_rows
from ..families.prefill import can_prefill, prefill
from ..families.registry import output_layer
from ..families.runtime import device_of
from .contrast import parent_beams


def padded_left(rows: Sequence[list[int]], pad_id: int, device: torch.device) -> list[torch.Tensor]:
    """The rows, ending in one column, and the mask of their real positions."""
    return [one.flip(1).long() for one in pad_rows([row[::-1] for row in rows], pad_id, device)]


def cache_before_last(model: PreTrainedModel, prompts: Sequence[list[int]], copies: int) -> Any:
    """A cache with all but the prompts' last tokens, in so many rows for each, if the model allows one."""
    if not can_prefill(model) or min(map(len, prompts)) < 2:
        return None
    cache = prefill(model, [prompt[:-1] for prompt in prompts])
    if copies > 1:
        cache.batch_repeat_interleave(copies)
    return cache


class PromptReader:
    """Reads the beams of a `generate()`, a step at a time, as answers to prompts of its own."""

    def __init__(
        self, model: PreTrainedModel, prompts: Sequence[list[int]], pad_id: int, with_logits: bool
    ) -> None:
        self._model, self._prompts, self._with_logits = model, prompts, with_logits
        self._input_ids, self._mask = padded_left(prompts, pad_id, device_of(model))
        self._takes_positions = "position_ids" in signature(model.forward).parameters
        self._cache: Any = None
        self._earlier: torch.Tensor | None = None

    def read(self, written: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        """For each row of tokens so far, the state that predicts the next, and its log-probabilities."""
        by_sentence = written.unflatten(0, (len(self._prompts), -1))
        beams, new = by_sentence.shape[1], written[:, -1:]
        sentences = torch.arange(len(written), device=written.device) // beams
        if self._earlier is None:
            self._cache = cache_before_last(self._model, self._prompts, beams)
            new = self._input_ids[sentences, 0 if self._cache is None else -1 :]
        elif beams > 1:
            self._cache.reorder_cache(parent_beams(by_sentence, self._earlier).flatten() + sentences * beams)
        self._earlier = by_sentence.clone()
        return self._run(new, nn.functional.pad(self._mask[sentences], (0, written.shape[1]), value=1))

    def _run(self, new: torch.Tensor, mask: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        inputs = {"input_ids": new, "attention_mask": mask, "cache": self._cache, "use_cache": True}
        if self._takes_positions:
            inputs["position_ids"] = (mask.cumsum(dim=1) - 1).clamp(min=0)[:, -new.shape[1] :]
        states: list[torch.Tensor] = []

        def keep(_: nn.Module, given: tuple[torch.Tensor]) -> torch.Tensor:
            states.append(given[0][:, -1:])
            return states[0] if self._with_logits else states[0][:, :0]

        with output_layer(self._model).register_forward_pre_hook(keep):
            output = self._model(**inputs)
        self._cache = output.cache
        return states[0], output.logits.flatten(1).float().log_softmax(dim=-1)
