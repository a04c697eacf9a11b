"""A parallel model that drafts for an autoregressive one, its teacher."""

import os
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from transformers import PreTrainedModel

from ..families.batching import pad_rows
from ..families.codec import Codec
from ..families.loading import load_named
from ..families.registry import family_of
from ..families.runtime import device_of
from ..fast.lattice import MIN_PROBABILITY, Lattice
from ..fast.parallel import fast_model, suits_fast_mode
from ..generation.collapsing import blank_canvas
from ..modeling.ctc import CTCConfig
from .backends.backend import Task
from .backends.parallel import ParallelBackend
from .setup import Setup


def _load(given: Any, device: torch.device) -> PreTrainedModel:
    """The parallel model that is given, or that is named and then loaded onto `device`."""
    if isinstance(given, str | os.PathLike):
        model = load_named(os.fspath(given), device)
    elif isinstance(given, PreTrainedModel):
        model = given
    else:
        raise TypeError(f"A drafter is a parallel model, its folder or its name, not {type(given).__name__}.")
    if not family_of(model).is_parallel:
        raise ValueError(f"A drafter must be a parallel model, and {type(model).__name__} is not one.")
    if model.tokenizer is None:
        raise ValueError("The drafter has no tokenizer. Save it with one, or set its tokenizer attribute.")
    return model


class ParallelDrafter:
    """Gives each of a teacher's sources a lattice of the tokens that the teacher may write."""

    def __init__(self, given: Any, teacher: Setup) -> None:
        if teacher.codec.family.is_parallel:
            raise ValueError(
                f"A drafter is for an autoregressive model, and {type(teacher.model).__name__} is parallel."
            )
        model = _load(given, device_of(teacher.model))
        try:
            codec = Codec(model, model.tokenizer, *teacher.languages)
        except ValueError as error:
            raise ValueError(f"The drafter does not suit this model's languages. {error}") from error
        self.model, self._codec, self._teacher_codec = model, codec, teacher.codec
        self._is_fast = suits_fast_mode(model)
        self._teacher_ids = None
        if isinstance(model.config, CTCConfig) and self._is_fast:
            self._teacher_ids = _teacher_ids(model, teacher.codec)

    def added_to(self, options: dict[str, Any]) -> dict[str, Any]:
        """The options of a translation with this drafter, which is greedy unless they ask for beams."""
        beams = options.get("num_beams") or getattr(options.get("generation_config"), "num_beams", None)
        return options | {"drafter": self, "num_beams": beams or 1}

    def __call__(self, sources: Sequence[list[int]]) -> list[Lattice]:
        texts = list(map(self._teacher_codec.decode_source, sources))
        limit = self._codec.max_tokens
        own = [
            ids[: limit - 1] + ids[-1:] if len(ids) > limit else ids
            for ids in self._codec.encode_sources(texts)
        ]
        return (
            self._through_text(own) if self._teacher_ids is None else self._canvases(own, self._teacher_ids)
        )

    def _through_text(self, sources: list[list[int]]) -> list[Lattice]:
        backend = ParallelBackend(Task(self.model, self._codec, None, None, {"fast": self._is_fast}))
        texts = [self._codec.decode_target(best.tokens) for best, *_ in backend.decode(sources, None)]
        return [Lattice.of_text(tokens[:-1]) for tokens in self._teacher_codec.encode_targets(texts)]

    def _canvases(self, sources: list[list[int]], teacher_ids: np.ndarray) -> list[Lattice]:
        config = self.model.config
        model = fast_model(self.model, getattr(self.model.generation_config, "shortlist", None))
        input_ids, mask = pad_rows(sources, config.pad_token_id, device_of(self.model))
        widths = config.canvas_widths(mask.sum(dim=1))
        canvas = blank_canvas(config, widths)
        real = canvas != config.pad_token_id
        with model.threads():
            states = model.decode(canvas, ~real, model.encode(input_ids, mask))
            listed, own_ids = (one.cpu().numpy() for one in model.listed_log_probs(states[real]))
        lattices, blank = [], own_ids.searchsorted(config.eos_token_id)
        for log_probs in np.split(listed, widths.cumsum(dim=0)[:-1].tolist()):
            likely = np.flatnonzero(log_probs.max(axis=0) > np.log(MIN_PROBABILITY))
            likely = likely[teacher_ids[own_ids[likely]] >= 0]
            tokens = teacher_ids[own_ids[likely]].tolist()
            lattices.append(Lattice(tokens, np.exp(log_probs[:, likely]), np.exp(log_probs[:, blank])))
        return lattices


def _teacher_ids(model: PreTrainedModel, teacher: Codec) -> np.ndarray | None:
    """The teacher's id for each of the drafter's tokens, and -1 for a special one.

    None if the teacher lacks any other, since the two then split words differently.
    """
    if getattr(teacher.tokenizer, "separate_vocabs", False):
        return None
    known, special = teacher.tokenizer.get_vocab(), set(model.tokenizer.all_special_ids)
    ids = np.full(model.config.vocab_size, -1)
    for token, number in model.tokenizer.get_vocab().items():
        if number not in special and number < len(ids):
            if token not in known:
                return None
            ids[number] = known[token]
    return ids
