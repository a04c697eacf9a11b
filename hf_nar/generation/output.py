"""What a parallel model's `generate()` returns."""

from dataclasses import dataclass
from typing import Any

import torch
from transformers.utils import ModelOutput

from ..families.batching import compact
from .hypotheses import Hypotheses
from .two_pass import last_log_probs

Layers = tuple[torch.Tensor, ...]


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
        neighbour_entries: [sequences, positions, k], with `output_memory=True`: for each position of the
            memory's pass, the numbers of its neighbours' entries in `list(store)`, or -1 where there is none.
        neighbour_positions: Each neighbour's place among the tokens of its entry's target.
        neighbour_distances: Squared.
        neighbour_weights: Each neighbour's part of the probability. The rest is the model's.
        scores: With `output_scores=True`, [sequences, vocabulary] for each position of `sequences`: the
            log-probabilities when it was last predicted, after the memory, the bans and the processors.
        logits: With `output_logits=True`, the output layer's own at that time.
        encoder_hidden_states, encoder_attentions: For each layer.
        decoder_hidden_states, decoder_attentions, cross_attentions: For each pass, and in it for each layer.
    """

    sequences: torch.Tensor | None = None
    sequences_scores: torch.Tensor | None = None
    num_passes: torch.Tensor | None = None
    pass_tokens: torch.Tensor | None = None
    pass_probabilities: torch.Tensor | None = None
    pass_masks: torch.Tensor | None = None
    neighbour_entries: torch.Tensor | None = None
    neighbour_positions: torch.Tensor | None = None
    neighbour_distances: torch.Tensor | None = None
    neighbour_weights: torch.Tensor | None = None
    scores: tuple[torch.Tensor, ...] | None = None
    logits: tuple[torch.Tensor, ...] | None = None
    encoder_hidden_states: Layers | None = None
    encoder_attentions: Layers | None = None
    decoder_hidden_states: tuple[Layers, ...] | None = None
    decoder_attentions: tuple[Layers, ...] | None = None
    cross_attentions: tuple[Layers, ...] | None = None


def sequences_of(hypotheses: Hypotheses) -> torch.Tensor:
    """The hypotheses as padded sequences.

    Each ends with its one </s>, though a published layout may predict that anywhere, or not at all.
    """
    config, pad = hypotheses.config, torch.nn.functional.pad
    ended = pad(hypotheses.canvas.tokens, (0, 1), value=config.eos_token_id)
    return compact(ended, pad(_kept(hypotheses), (0, 1), value=True), config.pad_token_id)


def output_of(
    model: Any, hypotheses: Hypotheses, scores: torch.Tensor, layers: dict[str, Any]
) -> ParallelGenerateOutput:
    canvas, options, memory = hypotheses.canvas, hypotheses.options, hypotheses.memory
    fields, width = dict(layers), int((canvas.tokens != hypotheses.config.pad_token_id).sum(dim=1).max())
    if options.output_passes and canvas.history:
        tokens, log_probs, masks = (
            torch.stack(tensors)[..., :width]
            for tensors in zip(*(one[:3] for one in canvas.history), strict=True)
        )
        fields |= {"pass_tokens": tokens, "pass_probabilities": log_probs.exp(), "pass_masks": masks}
    if options.output_memory and memory:
        fields |= {f"neighbour_{name}": one[:, :width] for name, one in memory.neighbours._asdict().items()}
    if options.output_logits:
        assert canvas.states is not None
        fields["logits"] = _by_position(model.lm_head(canvas.states.to(model.dtype)).float(), hypotheses)
    if options.output_scores:
        log_probs = (
            last_log_probs(model, canvas) if memory is None or memory.scores is None else memory.scores
        )
        if canvas.steering:
            columns = (
                canvas.steering.scores(canvas.tokens, *column) for column in enumerate(log_probs.unbind(1))
            )
            log_probs = torch.where(canvas.free[..., None], torch.stack(list(columns), dim=1), log_probs)
        fields["scores"] = _by_position(log_probs, hypotheses)
    return ParallelGenerateOutput(sequences_of(hypotheses), scores, canvas.passes, **fields)


def _kept(hypotheses: Hypotheses) -> torch.Tensor:
    """Which tokens of the canvas a sequence has before its </s>."""
    canvas, config, options = hypotheses.canvas, hypotheses.config, hypotheses.options
    kept = hypotheses.written()
    if options.remove_duplicates:
        fewer = kept & ~hypotheses.stray_repeats()
        is_allowed = fewer.sum(dim=1) >= options.min_tokens
        if canvas.steering:
            is_allowed &= ~canvas.steering.has_banned_phrase(
                compact(canvas.tokens, fewer, config.pad_token_id)
            )
        kept = torch.where(is_allowed[:, None], fewer, kept)
    return kept & (kept.cumsum(dim=1) <= options.max_tokens) if options.max_tokens else kept


def _by_position(scores: torch.Tensor, hypotheses: Hypotheses) -> tuple[torch.Tensor, ...]:
    """The canvas's `scores` for each position of the sequences. Padding gets those of the row's end."""
    kept = _kept(hypotheses)
    ends = (hypotheses.canvas.tokens != hypotheses.config.pad_token_id).sum(dim=1, keepdim=True) - 1
    places = torch.arange(kept.shape[1], device=kept.device).expand_as(kept)
    places = torch.nn.functional.pad(compact(places, kept, -1), (0, 1), value=-1)
    rows = torch.arange(len(kept), device=kept.device)[:, None]
    return scores[rows, torch.where(places < 0, ends, places)].unbind(dim=1)
