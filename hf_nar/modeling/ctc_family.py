"""The CTC models as a family. They are forced by aligning a target to their pass."""

from dataclasses import dataclass, replace

import torch
from transformers import PreTrainedModel

from ..families.forcing import Pairs
from ..generation.forced_alignment import ForcedAlignment
from ..generation.two_pass import query_states
from .ctc import CTCForConditionalGeneration
from .family import ParallelFamily


@dataclass(frozen=True)
class CTCFamily(ParallelFamily):
    """The family of GLAT with CTC. A token's key is the state of a position that it is aligned to."""

    default_ngram = 1

    key_pass: str = "first"

    def serves(self, model: PreTrainedModel) -> bool:
        return isinstance(model, CTCForConditionalGeneration)

    def force_labels(
        self, model: PreTrainedModel, start_id: int, pairs: Pairs
    ) -> tuple[torch.Tensor, torch.Tensor]:
        source = model.encode(pairs.input_ids, pairs.attention_mask.bool())
        alignment = ForcedAlignment.of(model, source, pairs.labels)
        canvas = alignment.canvas
        if self.key_pass in ("reference", "mixed"):
            canvas = replace(canvas, tokens=alignment.tokens)
        states = alignment.by_label(query_states(model, source, canvas, self.key_pass))
        # On a canvas with no blank, </s> has no position. It must not vote to wipe out another token.
        has_position = alignment.by_label(alignment.tokens) == pairs.labels
        return states * has_position[..., None], alignment.label_log_probs()

    def force_distributions(
        self, model: PreTrainedModel, start_id: int, pairs: Pairs
    ) -> tuple[torch.Tensor, torch.Tensor]:
        source = model.encode(pairs.input_ids, pairs.attention_mask.bool())
        alignment = ForcedAlignment.of(model, source, pairs.labels)
        states = query_states(model, source, alignment.canvas, self.key_pass)
        return alignment.by_label(states), alignment.by_label(alignment.log_probs)
