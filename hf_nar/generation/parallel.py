"""`generate()` for parallel models."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from transformers import GenerationConfig, GenerationMixin
from transformers.utils import ModelOutput

from ..families.batching import compact
from ..families.forcing import Pairs
from ..families.registry import family_of
from ..families.runtime import evaluating
from .canvas import Canvas, ParallelModel
from .decodings import DECODINGS
from .masks import stray_repeats
from .options import Options, resolve_options
from .ranking import Ranker
from .source import Source
from .teacher import teacher_scores
from .two_pass import apply_neighbours


@dataclass
class ParallelGenerateOutput(ModelOutput):
    """What `generate()` returns under `return_dict_in_generate`.

    Args:
        sequences: [sequences, positions]: the tokens, then </s>, then padding.
        sequences_scores: The score that ranked each sequence: the teacher's, if there is one.
        num_passes: The decoder passes that each sequence took.
        pass_tokens: [passes, sequences, positions], with `output_passes=True`: the tokens after each pass.
        pass_probabilities: Their probabilities, and 1 at </s> and padding.
        pass_masks: The positions that each pass predicted.
    """

    sequences: torch.Tensor | None = None
    sequences_scores: torch.Tensor | None = None
    num_passes: torch.Tensor | None = None
    pass_tokens: torch.Tensor | None = None
    pass_probabilities: torch.Tensor | None = None
    pass_masks: torch.Tensor | None = None


class ParallelGenerationMixin(GenerationMixin):
    """Gives a parallel model its `generate()`.

    It inherits from the stock mixin only so that transformers loads and saves a `generation_config`.
    """

    abilities: ClassVar[tuple[str, ...]] = ()  # what its training prepares it for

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
        _lookup_texts: Sequence[str] | None = None,
        _rivals: tuple[torch.Tensor, torch.Tensor] | None = None,
        **kwargs: Any,
    ) -> torch.Tensor | ParallelGenerateOutput:
        """Translate a batch. docs/parallel-models.md lists the options."""
        options = resolve_options(kwargs, generation_config or self.generation_config, self.decodings)
        input_ids = inputs if input_ids is None else input_ids
        if input_ids is None:
            raise ValueError("generate() needs input_ids.")
        mask = input_ids != self.config.pad_token_id if attention_mask is None else attention_mask.bool()
        if options.datastore is not None:
            options.datastore.check_model(self)

        model: ParallelModel = self._fast(options.shortlist) if options.fast else self
        with torch.no_grad() if options.fast else evaluating(self):
            encoded = model.encode(input_ids, mask)
            lengths = self.likeliest_lengths(encoded, options.length_beam_size)
            if options.max_tokens:
                lengths = lengths.clamp(max=options.max_tokens)
            sentences = torch.arange(len(input_ids), device=lengths.device)
            owners = sentences.repeat_interleave(options.length_beam_size)
            canvas = Canvas.blank(
                self.config, lengths.flatten(), options.datastore is not None, options.output_passes
            )
            # Under two vocabularies, a source's ids say nothing of a target's.
            sources = None if self.config.source_vocab_size else input_ids[owners]
            is_joint = options.ranking == "joint"
            length_log_probs = self.length_log_probs(encoded, lengths).flatten() if is_joint else None
            ranker, decoding = (
                Ranker(options.length_reward, length_log_probs, sources),
                DECODINGS[options.decoding],
            )
            for_each_length = encoded if options.length_beam_size == 1 else encoded.select(owners)
            decoding.refine(model, for_each_length, canvas, options.plan(options.length_beam_size, ranker))

            if options.teacher is None:
                given = decoding.scored_given_tokens
                scores = ranker.scores(
                    canvas, self.config.conventions.scored_given_tokens if given is None else given
                )
            else:
                scores = teacher_scores(options.teacher, self.config, input_ids, mask, owners, canvas)
                scores = ranker.rewarded(scores, canvas)
            ranking = scores.view(lengths.shape).argsort(dim=1, descending=True, stable=True)
            rows = (
                ranking[:, : options.num_return_sequences] + sentences[:, None] * lengths.shape[1]
            ).flatten()
            canvas = canvas.select(rows)
            if options.datastore is not None:
                source = encoded.select(owners[rows])
                rival = None if _rivals is None else model.encode(*_rivals).select(owners[rows])
                self._follow_memory(model, source, rival, canvas, input_ids, _lookup_texts, options)
        sequences = _sequences(canvas, None if sources is None else sources[rows], self.config, options)
        return _output(sequences, canvas, scores[rows], self.config, options)

    def retrieval_states(
        self, input_ids: torch.Tensor, attention_mask: torch.Tensor, labels: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """For each label, its key's state and the log-probability that decoding gives it."""
        pairs = Pairs(input_ids, attention_mask, labels, labels != self.config.pad_token_id)
        return family_of(self).force_labels(self, self.config.mask_token_id, pairs)

    def _follow_memory(
        self,
        model: ParallelModel,
        source: Source,
        rival: Source | None,
        canvas: Canvas,
        input_ids: torch.Tensor,
        texts: Sequence[str] | None,
        options: Options,
    ) -> None:
        store = options.datastore
        assert store is not None
        retriever = store.retriever_for(self)
        texts = texts or [retriever.codec.decode_source(ids) for ids in input_ids.tolist()]
        retrieval = retriever.start(texts, store.settings(options.knn_config), canvas.tokens.device)
        if retrieval is not None:
            apply_neighbours(model, source, canvas, retrieval, store.ngram, rival)


def _sequences(canvas: Canvas, sources: torch.Tensor | None, config: Any, options: Options) -> torch.Tensor:
    """The canvas's hypotheses as padded sequences.

    Each ends with its one </s>, though a published layout may predict that anywhere, or not at all.
    """
    kept = canvas.free & (canvas.tokens != config.eos_token_id)
    if options.remove_duplicates:
        kept &= ~stray_repeats(canvas.tokens, canvas.free, sources)
    if options.max_tokens:
        kept &= kept.cumsum(dim=1) <= options.max_tokens
    ended = torch.nn.functional.pad(canvas.tokens, (0, 1), value=config.eos_token_id)
    return compact(ended, torch.nn.functional.pad(kept, (0, 1), value=True), config.pad_token_id)


def _output(
    sequences: torch.Tensor, canvas: Canvas, scores: torch.Tensor, config: Any, options: Options
) -> torch.Tensor | ParallelGenerateOutput:
    if not (options.return_dict_in_generate or options.output_passes):
        return sequences
    if not canvas.history:
        return ParallelGenerateOutput(sequences, scores, canvas.passes)
    width = int((canvas.tokens != config.pad_token_id).sum(dim=1).max())
    tokens, log_probs, masks = (
        torch.stack(tensors)[..., :width] for tensors in zip(*canvas.history, strict=True)
    )
    return ParallelGenerateOutput(sequences, scores, canvas.passes, tokens, log_probs.exp(), masks)
