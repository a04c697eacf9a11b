"""An encoded source."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import torch


class KeyValues(NamedTuple):
    """The keys and values that an attention reads."""

    keys: torch.Tensor  # [rows, heads, positions, head width]
    values: torch.Tensor


@dataclass(frozen=True)
class Source:
    """All that the decoder needs of a source, computed once for every pass and length candidate."""

    input_ids: torch.Tensor  # or their embeddings
    real: torch.Tensor
    length_logits: torch.Tensor
    key_values: list[KeyValues]  # for each decoder layer
    copy_values: torch.Tensor | None = None  # for the soft copy

    def select(self, rows: torch.Tensor) -> "Source":
        return Source.of_tensors([tensor[rows] for tensor in self.tensors()])

    def tensors(self) -> list[torch.Tensor]:
        layers = [tensor for pair in self.key_values for tensor in pair]
        copy_values = [] if self.copy_values is None else [self.copy_values]
        return [self.input_ids, self.real, self.length_logits, *layers, *copy_values]

    @classmethod
    def of_tensors(cls, tensors: Sequence[torch.Tensor]) -> "Source":
        input_ids, real, length_logits, *rest = tensors
        key_values = list(map(KeyValues, rest[::2], rest[1::2]))
        return cls(input_ids, real, length_logits, key_values, rest[-1] if len(rest) % 2 else None)
