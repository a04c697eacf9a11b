"""How many threads a graph gets, and keeping torch's out of their way."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

# A thread needs this many weights in each product to gain more than it costs to wake.
_WEIGHTS_PER_THREAD = 2**17


def threads_for(weights_per_product: int) -> int:
    """As many as torch may use, which follows the cores and OMP_NUM_THREADS, if the products are large."""
    return max(1, min(torch.get_num_threads(), weights_per_product // _WEIGHTS_PER_THREAD))


@contextmanager
def torch_on_one_thread() -> Iterator[None]:
    """Between two runs of a graph, torch has little to do, and its idle threads would spin on the cores."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)
