"""Computing the keys that a store lacks with the lean loop's weights."""

from weakref import WeakKeyDictionary

import torch

from ..families.weights import Weights
from ..retrieval.keys import KeyMaker
from ..retrieval.retriever import Retriever
from .passes import Rows, TreeDecoder

_made: WeakKeyDictionary[KeyMaker, "LeanKeyMaker"] = WeakKeyDictionary()


class LeanKeyMaker(KeyMaker):
    """Computes keys with the lean loop's weights.

    Its keys carry int8's noise, so they have a cache of their own and are never saved.
    """

    def __init__(self, retriever: Retriever, ngram: int, weights: Weights) -> None:
        super().__init__(retriever.model, retriever.codec, ngram)
        self.weights = weights

    def _force(self, sources: list[list[int]], targets: list[list[int]]) -> tuple[torch.Tensor, torch.Tensor]:
        device, lengths = self.model.device, [len(target) for target in targets]
        rows = Rows(lengths, device)
        inputs = [token for target in targets for token in (self.codec.start_id, *target[:-1])]
        paths = [list(range(end + 1)) for length in lengths for end in range(length)]
        states, padded = TreeDecoder(self.weights, sources, max(lengths), device).run(rows, inputs, paths, 1)
        labels = torch.tensor([token for target in targets for token in target], device=device)
        log_probs = self.weights.output(states).log_softmax(dim=-1).gather(-1, labels[:, None])
        return padded, rows.padded(log_probs[:, 0])


def key_maker_for(retriever: Retriever, ngram: int, weights: Weights) -> LeanKeyMaker:
    maker = retriever.maker  # which outlasts the store's edits
    if maker not in _made or _made[maker].weights is not weights:
        _made[maker] = LeanKeyMaker(retriever, ngram, weights)
    return _made[maker]
