"""The hypotheses of one `generate()`: their lengths, refinement, memory's pass and ranking."""

from dataclasses import dataclass, replace
from typing import Any

import torch

from ..retrieval.retriever import Retrieval
from .canvas import Canvas, ParallelModel
from .decodings import DECODINGS
from .drafts import draft_lengths
from .masks import stray_repeats
from .options import Options
from .ranking import Ranker
from .source import Source
from .teacher import teacher_scores
from .two_pass import MemoryPass, follow_memory


@dataclass(frozen=True)
class Hypotheses:
    """A canvas with equally many adjacent rows for each sentence, and what ranks them."""

    config: Any
    options: Options
    source: Source  # with a row for each sentence
    canvas: Canvas
    ranker: Ranker
    memory: MemoryPass | None = None

    @classmethod
    def blank(
        cls, model: Any, source: Source, input_ids: torch.Tensor | None, options: Options
    ) -> "Hypotheses":
        """A row for each likely length, or else the call's draft."""
        config, draft = model.config, options.decoder_input_ids
        limits = options.min_tokens, options.max_tokens
        if options.min_tokens > (room := config.max_position_embeddings - 1):
            raise ValueError(f"min_length or min_new_tokens asks for more than the model's {room} tokens.")
        if draft is None:
            lengths = model.likeliest_lengths(source, options.length_beam_size).clamp(*limits)
        else:
            lengths = draft_lengths(draft, config, len(source.real), *limits)[:, None].to(source.real.device)
        canvas = Canvas.blank(config, lengths.flatten(), options.needs_states, options.needs_history)
        canvas.steering = options.steering(config)
        if draft is not None:
            canvas.start_from(draft, config.mask_token_id)
        # Under two vocabularies, a source's ids say nothing of a target's.
        shares_ids = input_ids is not None and not config.source_vocab_size
        ranker = Ranker(
            options.length_reward,
            model.length_log_probs(source, lengths).flatten() if options.ranking == "joint" else None,
            source.input_ids.repeat_interleave(lengths.shape[1], dim=0) if shares_ids else None,
        )
        return cls(config, options, source, canvas, ranker)

    @property
    def per_sentence(self) -> int:
        return len(self.canvas.tokens) // len(self.source.real)

    @property
    def owners(self) -> torch.Tensor:
        """The sentence of each row."""
        return torch.arange(len(self.canvas.tokens), device=self.canvas.tokens.device) // self.per_sentence

    def written(self) -> torch.Tensor:
        """Which positions of the canvas hold a token of the sentence."""
        tokens = self.canvas.tokens
        return (tokens != self.config.pad_token_id) & (tokens != self.config.eos_token_id)

    def stray_repeats(self) -> torch.Tensor:
        return stray_repeats(self.canvas.tokens, self.canvas.free, self.ranker.sources)

    def refine(self, model: ParallelModel) -> None:
        source = self.source if self.per_sentence == 1 else self.source.select(self.owners)
        plan = self.options.plan(self.per_sentence, self.ranker)
        DECODINGS[self.options.decoding].refine(model, source, self.canvas, plan)

    def steered(self, model: ParallelModel, retrieval: Retrieval, rival: Source | None) -> "Hypotheses":
        """The hypotheses after the memory's pass. Every length has one, so that the memory ranks them too."""
        is_finished = self.canvas.log_probs.isfinite().all(dim=1).view(-1, self.per_sentence)
        finished = self if is_finished.all() else self.best(int(is_finished.sum(dim=1).max()))[0]
        keeps_scores = self.options.wants_scores
        memory = follow_memory(model, self.source, finished.canvas, retrieval, rival, keeps_scores)
        if self.options.output_memory and (canvas := finished.canvas).history is not None:
            rows = torch.arange(len(canvas.tokens), device=canvas.tokens.device)
            canvas.record(rows, canvas.free, canvas.history[-1].tokens, torch.ones_like(canvas.free))
        return replace(finished, memory=memory)

    def best(self, count: int) -> tuple["Hypotheses", torch.Tensor]:
        """The `count` best of each sentence in their order, and their scores."""
        scores = self._scores()
        order = scores.view(-1, self.per_sentence).argsort(dim=1, descending=True, stable=True)[:, :count]
        firsts = torch.arange(0, len(scores), self.per_sentence, device=order.device)
        rows = (firsts[:, None] + order).flatten()
        canvas, ranker = self.canvas.select(rows), self.ranker.select(rows)
        memory = self.memory and self.memory.select(rows)
        return replace(self, canvas=canvas, ranker=ranker, memory=memory), scores[rows]

    def _scores(self) -> torch.Tensor:
        options, source = self.options, self.source
        if options.teacher is not None:
            scores = teacher_scores(
                options.teacher, self.config, source.input_ids, source.real, self.owners, self.canvas
            )
            return self.ranker.rewarded(scores, self.canvas)
        given = DECODINGS[options.decoding].scored_given_tokens
        return self.ranker.scores(
            self.canvas, self.config.conventions.scored_given_tokens if given is None else given
        )
