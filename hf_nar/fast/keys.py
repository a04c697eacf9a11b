"""Computing the keys that a store lacks with the lean loop's engine."""

from weakref import WeakKeyDictionary

import torch

from ..families.forcing import label_log_probs
from ..retrieval.keys import KeyMaker
from ..retrieval.retriever import Retriever
from .cpu.threads import torch_on_one_thread
from .tree import Engine, Rows, Tree

_TOKENS_AT_ONCE = 48  # so that their logits stay in the processor's cache

_made: WeakKeyDictionary[KeyMaker, "LeanKeyMaker"] = WeakKeyDictionary()


class LeanKeyMaker(KeyMaker):
    """Computes keys with the lean loop's engine.

    Its keys carry int8's noise, so they have a cache of their own and are never saved.
    """

    def __init__(self, retriever: Retriever, ngram: int, engine: Engine) -> None:
        super().__init__(retriever.model, retriever.codec, ngram)
        self.engine = engine

    @torch_on_one_thread()
    def _force(self, sources: list[list[int]], targets: list[list[int]]) -> tuple[torch.Tensor, torch.Tensor]:
        device, lengths = self.model.device, [len(target) for target in targets]
        rows = Rows(lengths, device)
        inputs = [token for target in targets for token in (self.codec.start_id, *target[:-1])]
        paths = [list(range(end + 1)) for length in lengths for end in range(length)]
        states = self.engine.start(sources, max(lengths)).run(Tree(rows, inputs, paths))
        labels = torch.tensor([token for target in targets for token in target], device=device)
        log_probs = [
            label_log_probs(self.engine.logits(some), own)
            for some, own in zip(states.split(_TOKENS_AT_ONCE), labels.split(_TOKENS_AT_ONCE), strict=True)
        ]
        return rows.padded(states), rows.padded(torch.cat(log_probs))


def key_maker_for(retriever: Retriever, ngram: int, engine: Engine) -> LeanKeyMaker:
    maker = retriever.maker  # which outlasts the store's edits
    if maker not in _made or _made[maker].engine is not engine:
        _made[maker] = LeanKeyMaker(retriever, ngram, engine)
    return _made[maker]
