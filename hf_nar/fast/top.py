"""The highest scores of each row, found without ranking the whole vocabulary."""

import torch

_BLOCK = 128


def highest(scores: torch.Tensor, count: int) -> tuple[torch.Tensor, torch.Tensor]:
    """What `topk` gives. On a CPU that is slow, so it gets only the blocks with the highest maxima."""
    rows, width = scores.shape
    if scores.is_cpu and count == 1:
        columns = torch.from_numpy(scores.numpy().argmax(axis=1, keepdims=True))
        return scores.gather(1, columns), columns
    whole = width - width % _BLOCK
    if not scores.is_cpu or whole <= 4 * count * _BLOCK:
        return scores.topk(min(count, width))
    blocks = scores[:, :whole].unflatten(1, (-1, _BLOCK)).amax(dim=-1).topk(count, sorted=False).indices
    columns = (blocks[..., None] * _BLOCK + torch.arange(_BLOCK)).flatten(1)
    if whole < width:
        columns = torch.cat([columns, torch.arange(whole, width).expand(rows, -1)], dim=1)
    best, places = scores.gather(1, columns).topk(count)
    return best, columns.gather(1, places)
