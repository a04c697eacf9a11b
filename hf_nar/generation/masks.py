"""Which tokens a pass predicts again. Every tensor is [rows, positions], and ties go to the left.

`free` marks the positions that hold the sentence's own tokens: neither its </s> nor padding.
"""

import torch


def ranks(values: torch.Tensor) -> torch.Tensor:
    """Each value's rank in its row: 0 for the least, 1 for the next, and so on."""
    order = values.argsort(dim=-1, stable=True)
    return torch.empty_like(order).scatter_(
        -1, order, torch.arange(order.shape[-1]).to(order).expand_as(order)
    )


def lowest(values: torch.Tensor, allowed: torch.Tensor, counts: torch.Tensor) -> torch.Tensor:
    """In each row, the `counts` allowed positions with the least values."""
    return allowed & (ranks(values.masked_fill(~allowed, torch.inf)) < counts[:, None])


def continues_run(tokens: torch.Tensor, free: torch.Tensor) -> torch.Tensor:
    """Where a token equals the one before it."""
    return torch.nn.functional.pad((tokens[:, 1:] == tokens[:, :-1]) & free[:, 1:], (1, 0))


def stray_repeats(tokens: torch.Tensor, free: torch.Tensor, sources: torch.Tensor | None) -> torch.Tensor:
    """Where a run of one token goes on for longer than in the row's source, which may well say 1 0 0."""
    continues = continues_run(tokens, free)
    if sources is None:
        return continues
    theirs = _places_in_run(continues_run(sources, torch.ones_like(sources, dtype=torch.bool)))
    as_long = _places_in_run(continues)[..., None] == theirs[:, None]
    return continues & ~(as_long & (tokens[..., None] == sources[:, None])).any(dim=-1)


def _places_in_run(continues: torch.Tensor) -> torch.Tensor:
    places = torch.arange(continues.shape[1], device=continues.device)
    return places - (places * ~continues).cummax(dim=1).values


def repeats(
    tokens: torch.Tensor, confidence: torch.Tensor, free: torch.Tensor
) -> tuple[torch.Tensor, torch.Tensor]:
    """The most confident token of each run of repeats, and the run's other tokens."""
    continues = continues_run(tokens, free)
    in_run = continues | continues.roll(-1, dims=1)
    run = (~continues).cumsum(dim=1) - 1
    rank = ranks(-confidence)
    best_rank = torch.zeros_like(rank).scatter_reduce_(1, run, rank, "amin", include_self=False)
    is_best = rank == best_rank.gather(1, run)
    return in_run & is_best, in_run & ~is_best


def select_masks(
    tokens: torch.Tensor,
    confidence: torch.Tensor,
    free: torch.Tensor,
    step: int,
    steps: int,
    repeats_first: bool,
    min_masks: int = 1,
) -> torch.Tensor:
    """The masks of pass `step`, from 0, of `steps`: Mask-Predict's, or with `repeats_first` MaskRepeat's."""
    counts = (free.sum(dim=1) * (steps - step) // steps).clamp(min=min_masks)
    if not repeats_first:
        return lowest(confidence, free, counts)
    kept, surplus = repeats(tokens, confidence, free)
    return surplus | lowest(confidence, free & ~kept & ~surplus, counts - surplus.sum(dim=1))
