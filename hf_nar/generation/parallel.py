"""`generate()` for parallel models."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from transformers import GenerationConfig, GenerationMixin, PreTrainedModel
from transformers.utils import ModelOutput

from ..retrieval.logits import is_plain, scan_vocabulary
from ..retrieval.states import decoder_inputs, evaluating
from .canvas import Canvas, EncodedSource, ParallelModel
from .easy_first import easy_first
from .mask_predict import mask_predict
from .masks import stray_repeats
from .options import EASY_FIRST, Options, resolve_options
from .ranking import Ranking, joint_ranking, rewarding_length
from .two_pass import apply_neighbours, last_log_probs, second_pass


@dataclass
class ParallelGenerateOutput(ModelOutput):
    """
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
    """Inherits from the stock mixin only so that transformers loads and saves a `generation_config`."""

    decodings: tuple[str, ...]  # those that suit the model, its default first

    def generate(
        self,
        inputs: torch.Tensor | None = None,
        generation_config: GenerationConfig | None = None,
        *,
        input_ids: torch.Tensor | None = None,
        attention_mask: torch.Tensor | None = None,
        _lookup_texts: Sequence[str] | None = None,
        **kwargs: Any,
    ) -> torch.Tensor | ParallelGenerateOutput:
        """Translate a batch. docs/parallel-models.md lists the options."""
        options = resolve_options(kwargs, generation_config or self.generation_config, self.decodings)
        input_ids = inputs if input_ids is None else input_ids
        if input_ids is None:
            raise ValueError("generate() needs input_ids.")
        mask = input_ids != self.config.pad_token_id if attention_mask is None else attention_mask.bool()
        if options.datastore is not None:
            options.datastore._check_model(self)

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
            if options.ranking == "joint":
                score = joint_ranking(self.length_log_probs(encoded, lengths).flatten(), sources)
            else:
                given = 1 if options.decoding in EASY_FIRST else self.config.conventions.scored_given_tokens
                score = partial(Canvas.mean_log_probs, given_tokens=given)
            score = rewarding_length(score, options.length_reward)
            for_each_length = encoded if options.length_beam_size == 1 else encoded.select(owners)
            _refine(model, for_each_length, canvas, options, options.length_beam_size, score)

            if options.teacher is not None:
                by_teacher = partial(_teacher_scores, options.teacher, self.config, input_ids, mask, owners)
                score = rewarding_length(by_teacher, options.length_reward)
            scores = score(canvas)
            ranking = scores.view(lengths.shape).argsort(dim=1, descending=True, stable=True)
            rows = (
                ranking[:, : options.num_return_sequences] + sentences[:, None] * lengths.shape[1]
            ).flatten()
            canvas = canvas.select(rows)
            if options.datastore is not None:
                self._follow_memory(
                    model, encoded.select(owners[rows]), canvas, input_ids, _lookup_texts, options
                )
        sequences = _sequences(canvas, None if sources is None else sources[rows], self.config, options)
        return _output(sequences, canvas, scores[rows], self.config, options)

    def retrieval_states(
        self, input_ids: torch.Tensor, attention_mask: torch.Tensor, labels: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """For each label, its key's state and the log-probability that decoding gives it.

        The second pass reads the model's own hypothesis at the labels' length, as it will when it is a query.
        """
        layout, passes = self.config.conventions, self._saved_options().num_iterations
        if passes > 1 or not layout.renormalizes or not is_plain(self.lm_head):
            encoded, canvas = self._forced_canvas(input_ids, attention_mask, labels)
            log_probs = last_log_probs(self, canvas).gather(-1, labels[..., None])[..., 0]
            return second_pass(self, encoded, canvas), log_probs
        # One run of the output layer gives both the hypothesis and the labels' probabilities.
        encoded = self.encode(input_ids, attention_mask.bool())
        canvas = Canvas.blank(self.config, self.target_lengths(labels), keep_states=False, keep_history=False)
        bans = torch.zeros(self.config.vocab_size, device=labels.device)
        bans[[getattr(self.config, name) for name in layout.banned]] = -torch.inf
        free = canvas.free
        states = self.decode(canvas.tokens, ~free, encoded)[free]
        canvas.log_probs[free], canvas.tokens[free] = scan_vocabulary(
            states, self.lm_head, bans, labels[free]
        )
        return second_pass(self, encoded, canvas), canvas.log_probs

    def _saved_options(self) -> Options:
        return resolve_options({}, self.generation_config, self.decodings)

    def _forced_canvas(
        self, input_ids: torch.Tensor, attention_mask: torch.Tensor, labels: torch.Tensor
    ) -> tuple[EncodedSource, Canvas]:
        """The model's own hypotheses at the labels' lengths, with their states."""
        encoded = self.encode(input_ids, attention_mask.bool())
        canvas = Canvas.blank(self.config, self.target_lengths(labels), keep_states=True, keep_history=False)
        _refine(self, encoded, canvas, self._saved_options(), 1, Canvas.mean_log_probs)
        return encoded, canvas

    def _follow_memory(
        self,
        model: ParallelModel,
        source: EncodedSource,
        canvas: Canvas,
        input_ids: torch.Tensor,
        texts: Sequence[str] | None,
        options: Options,
    ) -> None:
        store = options.datastore
        assert store is not None
        retriever = store._retriever_for(self)
        texts = texts or [retriever.codec.decode_source(ids) for ids in input_ids.tolist()]
        retrieval = retriever.start(texts, store._settings(options.knn_config), canvas.tokens.device)
        if retrieval is not None:
            apply_neighbours(model, source, canvas, retrieval, store.ngram)


def _refine(
    model: ParallelModel,
    source: EncodedSource,
    canvas: Canvas,
    options: Options,
    candidates: int,
    score: Ranking,
) -> None:
    steps = options.num_iterations
    if options.decoding in EASY_FIRST:
        # DisCo's code counts </s> in the final ranking, but not in choosing whose change to wait for.
        papers = rewarding_length(Canvas.mean_log_probs, options.length_reward)
        watched = score if options.ranking == "joint" else papers
        easy_first(model, source, canvas, steps, candidates, options.decoding != "easy_first", watched)
    else:
        stops, prunes = options.stops_early, options.drops_lengths and candidates > 1
        mask_predict(model, source, canvas, steps, candidates, options.repeat_steps, stops, prunes, score)


def _compact(tokens: torch.Tensor, kept: torch.Tensor, pad_id: int) -> torch.Tensor:
    """The kept tokens of each row, moved to its start."""
    order = (~kept).argsort(dim=1, stable=True)
    return tokens.masked_fill(~kept, pad_id).gather(1, order)[:, : int(kept.sum(dim=1).max())]


def _teacher_scores(
    teacher: PreTrainedModel,
    config: Any,
    input_ids: torch.Tensor,
    mask: torch.Tensor,
    owners: torch.Tensor,
    canvas: Canvas,
) -> torch.Tensor:
    """The mean log-probability, </s> included, that an autoregressive model gives each hypothesis."""
    if not isinstance(teacher, PreTrainedModel) or isinstance(teacher, ParallelGenerationMixin):
        raise TypeError("teacher must be an autoregressive Transformers model.")
    if teacher.config.vocab_size != config.vocab_size or not teacher.config.is_encoder_decoder:
        raise ValueError("teacher must be an encoder-decoder model with this model's vocabulary.")
    # Models with absolute positions need their padding on the right.
    input_ids, mask = _compact(input_ids, mask, config.pad_token_id), _compact(mask.long(), mask, 0)
    input_ids, mask, rows, tokens = (
        tensor.to(teacher.device) for tensor in (input_ids, mask, owners, canvas.tokens)
    )
    start_id = teacher.generation_config.decoder_start_token_id
    with evaluating(teacher):
        encoded = teacher.get_encoder()(input_ids=input_ids, attention_mask=mask)
        logits = teacher(
            input_ids=input_ids[rows],
            attention_mask=mask[rows],
            encoder_outputs=type(encoded)(last_hidden_state=encoded[0][rows]),
            decoder_input_ids=decoder_inputs(tokens, start_id),
            use_cache=False,
        ).logits
    real = tokens != config.pad_token_id
    log_probs = logits.float().log_softmax(dim=-1).gather(-1, tokens[..., None])[..., 0]
    return (log_probs.masked_fill(~real, 0.0).sum(dim=1) / real.sum(dim=1)).to(owners.device)


def _sequences(canvas: Canvas, sources: torch.Tensor | None, config: Any, options: Options) -> torch.Tensor:
    """Each ends with its one </s>, though a published layout may predict that anywhere, or not at all."""
    kept = canvas.free & (canvas.tokens != config.eos_token_id)
    if options.remove_duplicates:
        kept &= ~stray_repeats(canvas.tokens, canvas.free, sources)
    if options.max_tokens:
        kept &= kept.cumsum(dim=1) <= options.max_tokens
    ended = torch.nn.functional.pad(canvas.tokens, (0, 1), value=config.eos_token_id)
    return _compact(ended, torch.nn.functional.pad(kept, (0, 1), value=True), config.pad_token_id)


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
