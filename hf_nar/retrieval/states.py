"""The decoder states that serve as keys and queries, read at the input of a stock model's output layer."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import torch
from torch import nn
from torch.nn.utils.rnn import pad_sequence
from transformers import PreTrainedModel


def is_parallel(model: PreTrainedModel) -> bool:
    """A parallel model makes its own keys."""
    return hasattr(model, "retrieval_states")


def output_layer(model: PreTrainedModel) -> nn.Linear:
    layer = model.get_output_embeddings()
    if isinstance(layer, nn.Embedding):  # FSMT answers with its decoder's input embedding
        return model.get_decoder().output_projection
    return layer


@contextmanager
def evaluating(model: nn.Module) -> Iterator[None]:
    """Switch off dropout and gradients, and give the model back as it was."""
    was_training = model.training
    model.eval()
    try:
        with torch.no_grad():
            yield
    finally:
        model.train(was_training)


def pad_rows(
    rows: Sequence[Sequence[int]], pad_id: int, device: torch.device
) -> tuple[torch.Tensor, torch.Tensor]:
    """The rows padded on the right, and the mask of their real positions."""
    ids = pad_sequence([torch.tensor(row) for row in rows], batch_first=True, padding_value=pad_id)
    mask = torch.arange(ids.shape[1]) < torch.tensor([len(row) for row in rows])[:, None]
    return ids.to(device), mask.to(device)


def pool_ngrams(states: torch.Tensor, ngram: int) -> torch.Tensor:
    """Along dimension 1, the mean of each state and the ngram - 1 before it, or as many as there are."""
    pooled = states.clone()
    for offset in range(1, ngram):
        pooled[:, offset:] += states[:, :-offset]
    counts = torch.arange(1, states.shape[1] + 1, device=states.device).clamp(max=ngram)
    return pooled / counts[:, None]
