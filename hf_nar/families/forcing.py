"""Teacher forcing: running an autoregressive model along given translations."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import nn

from .batching import pad_rows

# The logits are the largest tensor of a batch, so their size sets the batch's.
_LOGITS_PER_BATCH = {"cpu": 2**23 + 2**22, "accelerator": 2**27 + 2**26}
_MAX_TOKENS_PER_BATCH = 8192
_USUAL_VOCABULARY = 2**15


class Pairs(NamedTuple):
    """A batch of sources and their translations, padded on the right."""

    input_ids: torch.Tensor
    attention_mask: torch.Tensor
    labels: torch.Tensor
    real: torch.Tensor  # which labels are not padding

    @classmethod
    def of(
        cls, sources: Sequence[list[int]], targets: Sequence[list[int]], pad_id: int, device: torch.device
    ) -> "Pairs":
        return cls(*pad_rows(sources, pad_id, device), *pad_rows(targets, pad_id, device))


def max_batch_tokens(vocabulary_size: int, device: torch.device, is_scanned: bool = False) -> int:
    """A CPU that scans the vocabulary holds only a slice of the logits, however many there are."""
    if is_scanned and device.type == "cpu":
        vocabulary_size = min(vocabulary_size, _USUAL_VOCABULARY)
    logits = _LOGITS_PER_BATCH["cpu" if device.type == "cpu" else "accelerator"]
    return min(logits // vocabulary_size, _MAX_TOKENS_PER_BATCH)


def teacher_force(model: nn.Module, start_id: int, pairs: Pairs, **inputs: Any) -> torch.Tensor:
    """The logits with which the model predicts each label."""
    return model(
        input_ids=pairs.input_ids,
        attention_mask=pairs.attention_mask.long(),
        decoder_input_ids=nn.functional.pad(pairs.labels[:, :-1], (1, 0), value=start_id),
        use_cache=False,  # with a cache, FSMT drops its causal mask
        **inputs,
    ).logits


def label_log_probs(logits: torch.Tensor, labels: torch.Tensor) -> torch.Tensor:
    return logits.float().log_softmax(dim=-1).gather(-1, labels.to(logits.device)[..., None])[..., 0]
