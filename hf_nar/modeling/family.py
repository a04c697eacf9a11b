"""The parallel models as a family. They are forced only in their length."""

from dataclasses import dataclass, replace
from typing import Any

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
from ..generation.two_pass import last_log_probs, query_states
from .base import ParallelTranslationModel

KEY_PASSES = ("first", "second", "reference", "mixed")
# Those that change a hypothesis of a given length.
_DECODING_OPTIONS = ("decoding", "num_iterations", "mask_repeat_variant")


@dataclass(frozen=True)
class ParallelFamily(Family):
    """The family of the parallel models.

    The model decodes each entry at its target's length. A key is the state of the pass that predicted the
    position (first), of a pass over that hypothesis (second), of one over the target (reference), or the
    mean of the first and the reference's (mixed).
    """

    is_parallel = True
    default_ngram = 2

    key_pass: str = "second"  # the paper's, and also that of a store which names none

    def serves(self, model: PreTrainedModel) -> bool:
        return isinstance(model, ParallelTranslationModel)

    def keyed_by(self, key_pass: str | None) -> "ParallelFamily":
        if key_pass not in (None, *KEY_PASSES):
            raise ValueError(f"key_pass must be one of {', '.join(KEY_PASSES)}, not {key_pass!r}.")
        return replace(self, key_pass=key_pass) if key_pass else self

    def keying(self, model: PreTrainedModel) -> dict[str, Any]:
        options = _saved_options(model)
        decoding = {name: getattr(options, name) for name in _DECODING_OPTIONS}
        return {"key_pass": self.key_pass} | decoding

    def force_labels(
        self, model: PreTrainedModel, start_id: int, pairs: Pairs
    ) -> tuple[torch.Tensor, torch.Tensor]:
        labels = pairs.labels
        if (
            _saved_options(model).num_iterations == 1
            and model.config.conventions.renormalizes
            and is_plain(model.lm_head)
        ):
            source, canvas = _scanned_canvas(model, pairs)
            log_probs = canvas.log_probs
        else:
            source, canvas = forced_canvas(model, pairs.input_ids, pairs.attention_mask, labels)
            log_probs = last_log_probs(model, canvas).gather(-1, labels[..., None])[..., 0]
        if self.key_pass in ("reference", "mixed"):
            canvas.tokens = labels
        return query_states(model, source, canvas, self.key_pass), log_probs

    def force_distributions(
        self, model: PreTrainedModel, start_id: int, pairs: Pairs
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """For each label, its query, which has not seen the labels, and the log-probabilities."""
        source, canvas = forced_canvas(model, pairs.input_ids, pairs.attention_mask, pairs.labels)
        return query_states(model, source, canvas, self.key_pass), last_log_probs(model, canvas)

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


def _scanned_canvas(model: PreTrainedModel, pairs: Pairs) -> tuple[Source, Canvas]:
    """The hypotheses of one pass, with the labels' log-probabilities from one run of the output layer."""
    config, labels = model.config, pairs.labels
    source = model.encode(pairs.input_ids, pairs.attention_mask.bool())
    canvas = Canvas.blank(config, model.target_lengths(labels), keep_states=False, keep_history=False)
    bans = torch.zeros(config.vocab_size, device=labels.device)
    bans[[getattr(config, name) for name in config.conventions.banned]] = -torch.inf
    free, states = canvas.free, model.decode(canvas.tokens, ~canvas.free, source)
    canvas.log_probs[free], canvas.tokens[free] = scan_vocabulary(
        states[free], model.lm_head, bans, labels[free]
    )
    canvas.states = states.float() * free[..., None]
    return source, canvas


def _saved_options(model: PreTrainedModel) -> Options:
    return resolve_options({}, model.generation_config, model.decodings)
