"""`generate()` for parallel models."""

from collections.abc import Sequence
from contextlib import nullcontext
from typing import Any, ClassVar

import torch
from transformers import GenerationConfig, GenerationMixin

from ..families.forcing import Pairs
from ..families.registry import family_of
from ..families.runtime import evaluating
from ..retrieval.retriever import Retrieval
from .canvas import Canvas, ParallelModel
from .decodings import DECODINGS
from .hypotheses import Hypotheses
from .options import Options, resolve_options
from .output import ParallelGenerateOutput, output_of, sequences_of


class ParallelGenerationMixin(GenerationMixin):
    """Gives a parallel model its `generate()`.

    It inherits from the stock mixin only so that transformers loads and saves a `generation_config`.
    """

    abilities: ClassVar[tuple[str, ...]] = ()  # what its training prepares it for
    hypotheses_class: ClassVar[type[Hypotheses]] = Hypotheses

    @property
    def decodings(self) -> tuple[str, ...]:
        """The names of the decodings that suit the model, its default first."""
        return tuple(name for name, one in DECODINGS.items() if one.needs in (None, *self.abilities))

    def generate(
        self,
        inputs: torch.Tensor | None = None,
        generation_config: GenerationConfig | None = None,
        *,
        input_ids: torch.Tensor | None = None,
        attention_mask: torch.Tensor | None = None,
        inputs_embeds: torch.Tensor | None = None,
        encoder_outputs: Sequence[torch.Tensor] | None = None,
        _lookup_texts: Sequence[str] | None = None,
        _rivals: tuple[torch.Tensor, torch.Tensor] | None = None,
        _stand_in: Any = None,
        **kwargs: Any,
    ) -> torch.Tensor | ParallelGenerateOutput:
        """Translate a batch. docs/parallel-models.md lists the options."""
        given = kwargs | {"generation_config": generation_config}
        options = resolve_options(given, self.generation_config, self.decodings)
        input_ids = inputs if input_ids is None else input_ids
        if input_ids is None and (options.datastore is not None or options.teacher is not None):
            raise ValueError("With a datastore or a teacher, generate() needs input_ids.")
        if options.fast and (inputs_embeds is not None or encoder_outputs is not None):
            raise ValueError("fast=True takes input_ids, and no inputs_embeds or encoder_outputs.")
        if options.datastore is not None:
            options.datastore.check_model(self)

        read = input_ids, attention_mask, inputs_embeds, encoder_outputs
        fast = (_stand_in or self._fast(options.shortlist)) if options.fast else None
        model: ParallelModel = fast or self
        with torch.no_grad() if fast else evaluating(self):
            with fast.threads() if fast else nullcontext():
                source = fast.encode(*self.encoder.inputs(*read[:3])) if fast else self._read(*read)[0]
                hypotheses = self.hypotheses_class.blank(self, source, input_ids, options)
                hypotheses.refine(model)
            if input_ids is not None and (retrieval := self._retrieval(input_ids, _lookup_texts, options)):
                hypotheses = hypotheses.steered(model, retrieval, _rivals and model.encode(*_rivals))
            best, scores = hypotheses.best(options.num_return_sequences)
            if not options.wants_details:
                return sequences_of(best)
            layers = self._layers(read, best.canvas, best.owners, options) if options.wants_layers else {}
            return output_of(self, best, scores, layers)

    def retrieval_states(
        self, input_ids: torch.Tensor, attention_mask: torch.Tensor, labels: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """For each label, its key's state and the log-probability that decoding gives it."""
        pairs = Pairs(input_ids, attention_mask, labels, labels != self.config.pad_token_id)
        return family_of(self).force_labels(self, self.config.mask_token_id, pairs)

    def _retrieval(
        self, input_ids: torch.Tensor, texts: Sequence[str] | None, options: Options
    ) -> Retrieval | None:
        if (store := options.datastore) is None:
            return None
        retriever = store.retriever_for(self)
        texts = texts or [retriever.codec.decode_source(ids) for ids in input_ids.tolist()]
        return retriever.start(texts, store.settings(options.knn_config), input_ids.device)

    def _layers(
        self, read: tuple[Any, ...], canvas: Canvas, owners: torch.Tensor, options: Options
    ) -> dict[str, Any]:
        """The layers' states and attention, from running the passes again for the sequences that won."""
        assert canvas.history is not None
        wanted = options.output_hidden_states, options.output_attentions
        with evaluating(self):
            source, fields = self._read(*read, *wanted)
            source = source.select(owners)
            passes = [self._decode_recording(p.read, p.visible, source, *wanted)[1] for p in canvas.history]
        fields.pop("encoder_last_hidden_state", None)
        return fields | {name: tuple(one[name] for one in passes) for name in passes[0] if passes[0][name]}
