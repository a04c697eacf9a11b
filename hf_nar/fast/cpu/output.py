"""An output layer in int8."""

import torch

from ...families.weights import Linear
from .graph import Graph


class OutputLayer:
    """Gives the logits of packed states. `keep` is for one that will be wanted by other processes."""

    def __init__(self, linear: Linear, *, keep: bool) -> None:
        graph = Graph()
        logits = graph.product(graph.input("states"), linear, is_mixed=True)
        self._session = graph.session({"logits": logits}, keep=keep)

    def __call__(self, states: torch.Tensor) -> torch.Tensor:
        return torch.from_numpy(self._session({"states": states.numpy()})[0])
