"""Keeping a memory from driving a translation round in circles.

A state that follows "%i" is near the keys that precede another "%i". Such a cycle costs a beam almost
nothing, so it can run on for a hundred tokens, with its whole batch waiting.
"""

from collections import Counter

import torch

from ..text.words import words


def allowed_repeats(source: str) -> int:
    """How often a run of three tokens may come in a translation of `source`."""
    return 1 + max(Counter(words(source)).values(), default=1)


def count_repeats(written: torch.Tensor, tokens: torch.Tensor) -> torch.Tensor:
    """How often each of `tokens` [..., k] has followed the last two of `written` [..., length] before."""
    same_context = (written[..., :-2] == written[..., -2:-1]) & (written[..., 1:-1] == written[..., -1:])
    return (same_context[..., None, :] & (written[..., None, 2:] == tokens[..., None])).sum(dim=-1)
