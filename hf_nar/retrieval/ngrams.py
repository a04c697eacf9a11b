"""The n-gram means of decoder states that serve as keys and queries."""

import torch


def pool_ngrams(states: torch.Tensor, ngram: int) -> torch.Tensor:
    """Along dimension 1, the mean of each state and the ngram - 1 before it, or as many as there are."""
    pooled = states.clone()
    for offset in range(1, ngram):
        pooled[:, offset:] += states[:, :-offset]
    counts = torch.arange(1, states.shape[1] + 1, device=states.device).clamp(max=ngram)
    return pooled / counts[:, None]
