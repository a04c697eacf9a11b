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


def batches_by_length(lengths: Sequence[int], max_tokens: int) -> Iterator[list[int]]:
    """Indices, shortest first, in batches that hold at most `max_tokens` once padded, or one row."""
    batch: list[int] = []
    for index in sorted(range(len(lengths)), key=lengths.__getitem__):
        if batch and (len(batch) + 1) * lengths[index] > max_tokens:
            yield batch
            batch = []
        batch.append(index)
    if batch:
        yield batch


def decoder_inputs(targets: torch.Tensor, start_id: int) -> torch.Tensor:
    """What an autoregressive decoder reads in order to predict `targets`."""
    return nn.functional.pad(targets[:, :-1], (1, 0), value=start_id)


def teacher_force(
    model: PreTrainedModel,
    start_id: int,
    input_ids: torch.Tensor,
    mask: torch.Tensor,
    labels: torch.Tensor,
    with_logits: bool = True,
) -> tuple[torch.Tensor, torch.Tensor]:
    """For each label, the state and the logits with which an autoregressive model predicts it."""
    states: list[torch.Tensor] = []

    def keep(_: nn.Module, inputs: tuple[torch.Tensor]) -> torch.Tensor:
        states.append(inputs[0])
        return inputs[0] if with_logits else inputs[0][:, :0]

    with output_layer(model).register_forward_pre_hook(keep):
        logits = model(
            input_ids=input_ids,
            attention_mask=mask.long(),
            decoder_input_ids=decoder_inputs(labels, start_id),
            use_cache=False,  # with a cache, FSMT drops its causal mask
        ).logits
    return states[0], logits


def pool_ngrams(states: torch.Tensor, ngram: int) -> torch.Tensor:
    """Along dimension 1, the mean of each state and the ngram - 1 before it, or as many as there are."""
    pooled = states.clone()
    for offset in range(1, ngram):
        pooled[:, offset:] += states[:, :-offset]
    counts = torch.arange(1, states.shape[1] + 1, device=states.device).clamp(max=ngram)
    return pooled / counts[:, None]
