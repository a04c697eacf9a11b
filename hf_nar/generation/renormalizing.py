"""Keeping the beam update under `renormalize_logits=True`, which Marian's checkpoints set."""

import traceback
from collections.abc import Callable
from dataclasses import dataclass

import torch
from transformers import LogitNormalization, LogitsProcessorList


@dataclass(frozen=True)
class _NormalizationThenUpdate:
    update: Callable[[], torch.Tensor]

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        return scores.log_softmax(dim=-1) + self.update()


def outlast_normalization(update: Callable[[], torch.Tensor]) -> None:
    """Add `update()` again after a normalisation that ends the list of processors which is running.

    The update is the same for all tokens of a beam, so normalising cancels it. `generate()` shows a
    processor neither its options nor the list that it has made for this call, except on the stack.
    """
    callers = (frame.f_locals.get("self") for frame, _ in traceback.walk_stack(None))
    running = next((one for one in callers if isinstance(one, LogitsProcessorList)), None)
    if running and isinstance(running[-1], LogitNormalization):
        running[-1] = _NormalizationThenUpdate(update)
