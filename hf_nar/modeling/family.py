"""The parallel models as a family. They are forced only in their length."""

import torch
from torch import nn
from transformers import PreTrainedModel

from ..families.family import IGNORED_LABEL, Family
from ..families.forcing import Pairs
from ..families.logits import is_plain, scan_vocabulary
from ..generation.canvas import Canvas
from ..generation.decodings import DECODINGS
from ..generation.options import Options, resolve_options
from ..generation.ranking import Ranker
from ..generation.source import Source
from ..generation.two_pass import last_log_probs, second_pass
from .base import ParallelTranslationModel


class ParallelFamily(Family):
    """The family of the parallel models.

    A key comes from a second pass over the model's own hypothesis, as a query does.
    """

    is_parallel = True

    def serves(self, model: PreTrainedModel) -> bool:
        return isinstance(model, ParallelTranslationModel)

    def force_labels(
        self, model: PreTrainedModel, start_id: int, pairs: Pairs
    ) -> tuple[torch.Tensor, torch.Tensor]:
        layout, labels = model.config.conventions, pairs.labels
        if _saved_options(model).num_iterations > 1 or not layout.renormalizes or not is_plain(model.lm_head):
            states, log_probs = self.force_distributions(model, start_id, pairs)
            return states, log_probs.gather(-1, labels[..., None])[..., 0]
        # One run of the output layer gives both the hypothesis and the labels' probabilities.
        encoded = model.encode(pairs.input_ids, pairs.attention_mask.bool())
        canvas = Canvas.blank(
            model.config, model.target_lengths(labels), keep_states=False, keep_history=False
        )
        bans = torch.zeros(model.config.vocab_size, device=labels.device)
        bans[[getattr(model.config, name) for name in layout.banned]] = -torch.inf
        free = canvas.free
        states = model.decode(canvas.tokens, ~free, encoded)[free]
        canvas.log_probs[free], canvas.tokens[free] = scan_vocabulary(
            states, model.lm_head, bans, labels[free]
        )
        return second_pass(model, encoded, canvas), canvas.log_probs

    def force_distributions(
        self, model: PreTrainedModel, start_id: int, pairs: Pairs
    ) -> tuple[torch.Tensor, torch.Tensor]:
        encoded, canvas = forced_canvas(model, pairs.input_ids, pairs.attention_mask, pairs.labels)
        return second_pass(model, encoded, canvas), last_log_probs(model, canvas)

    def loss(self, wrapped: nn.Module, start_id: int, pairs: Pairs, label_smoothing: float) -> torch.Tensor:
        """The model's own objective, whose smoothing is in its configuration."""
        labels = pairs.labels.masked_fill(~pairs.real, IGNORED_LABEL)
        return wrapped(pairs.input_ids, pairs.attention_mask, labels=labels, return_logits=False).loss


def forced_canvas(
    model: PreTrainedModel, input_ids: torch.Tensor, attention_mask: torch.Tensor, labels: torch.Tensor
) -> tuple[Source, Canvas]:
    """The model's own hypotheses at the labels' lengths, with their states."""
    encoded, options = model.encode(input_ids, attention_mask.bool()), _saved_options(model)
    canvas = Canvas.blank(model.config, model.target_lengths(labels), keep_states=True, keep_history=False)
    DECODINGS[options.decoding].refine(model, encoded, canvas, options.plan(1, Ranker()))
    return encoded, canvas


def _saved_options(model: PreTrainedModel) -> Options:
    return resolve_options({}, model.generation_config, model.decodings)
