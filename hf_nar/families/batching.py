"""Rows of tokens in batches of like length."""

import math
from collections.abc import Iterator, Sequence

import torch
from torch.nn.utils.rnn import pad_sequence

_MIN_ROWS = 8  # fewer rows cost nearly as much


def batches_by_length(
    lengths: Sequence[int],
    max_tokens: float = math.inf,
    max_rows: float = math.inf,
    longest_first: bool = False,
    max_spread: float = math.inf,
) -> Iterator[list[int]]:
    """Indices, in batches that hold at most `max_tokens` once padded, or else one row.

    A batch of some size also ends before its longest row is `max_spread` times as long as its shortest.
    """
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__, reverse=longest_first):
        shortest, longest = sorted((lengths[batch[0] if batch else index], lengths[index]))
        is_full = len(batch) >= max_rows or (len(batch) + 1) * longest > max_tokens
        if batch and (is_full or (len(batch) >= _MIN_ROWS and longest > max_spread * shortest)):
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


def pad_rows(
    rows: Sequence[Sequence[int]], pad_id: int, device: torch.device
) -> tuple[torch.Tensor, torch.Tensor]:
    """The rows padded on the right, and the mask of their real positions."""
    ids = pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=pad_id)
    mask = torch.arange(ids.shape[1]) < torch.tensor([len(row) for row in rows])[:, None]
    return ids.to(device), mask.to(device)


def compact(tokens: torch.Tensor, kept: torch.Tensor, pad_id: int) -> torch.Tensor:
    """The kept tokens of each row, moved to its start."""
    order = (~kept).argsort(dim=1, stable=True)
    return tokens.masked_fill(~kept, pad_id).gather(1, order)[:, : int(kept.sum(dim=1).max())]
