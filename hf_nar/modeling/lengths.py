"""What the classes of the length head mean. A length counts a target's own tokens, without </s>."""

import torch

from .configuration import ParallelConfig


def class_count(config: ParallelConfig) -> int:
    return config.length_classes or 2 * config.max_length_offset + 1


def likeliest(
    config: ParallelConfig, logits: torch.Tensor, source_real: torch.Tensor, count: int
) -> torch.Tensor:
    """The candidate target lengths, as [sentences, count].

    If fewer lengths are possible, one of them stands in for the rest.
    """
    classes, longest = logits.shape[1], config.max_position_embeddings - 1
    if count > classes:
        raise ValueError(f"length_beam_size cannot exceed the model's {classes} length classes.")
    lengths = _first_class_length(config, source_real)[:, None] + torch.arange(classes, device=logits.device)
    possible = (lengths >= 1) & (lengths <= longest)
    order = logits.masked_fill(~possible, -torch.inf).argsort(dim=1, descending=True, stable=True)
    if config.conventions.length_window:
        window = torch.arange(count, device=logits.device) - count // 2
        return (lengths.gather(1, order[:, :1]) + window).clamp(1, longest)
    order = torch.where(possible.gather(1, order), order, order[:, :1])
    return lengths.gather(1, order[:, :count])


def log_probs(
    config: ParallelConfig, logits: torch.Tensor, source_real: torch.Tensor, lengths: torch.Tensor
) -> torch.Tensor:
    """The log-probabilities of `lengths`, which are [sentences, count].

    One beyond the classes counts as the nearest.
    """
    classes = (lengths - _first_class_length(config, source_real)[:, None]).clamp(0, logits.shape[1] - 1)
    return logits.float().log_softmax(dim=1).gather(1, classes)


def _first_class_length(config: ParallelConfig, source_real: torch.Tensor) -> torch.Tensor:
    source_lengths = source_real.sum(dim=1)
    if config.length_classes is None:
        return source_lengths - config.max_length_offset
    # An absolute class counts the tokens that frame the target too.
    return torch.full_like(source_lengths, -1 if config.conventions.start_id is None else -2)
