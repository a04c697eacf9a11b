"""Beam search with the papers' fixed-weight kNN, under every reading of the beam update.

Each sentence has settings of its own and leaves the batch when it ends, so a whole grid is one job. Under
the package's reading it gives what `KNNLogitsProcessor` gives under `generate()`, which a test checks.
"""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from transformers import PreTrainedModel
from transformers.modeling_outputs import BaseModelOutput

from hf_nar.families.batching import batches_by_length, pad_rows
from hf_nar.families.codec import Codec
from hf_nar.families.registry import output_layer
from hf_nar.generation.interpolation import interpolate
from hf_nar.retrieval.votes import Votes

from .table import Table

BEAMS = 4
_SOURCE_TOKENS_PER_BATCH = 30_000 if torch.cuda.is_available() else 3_000
_MIN_WIDTH = 25  # each sentence costs its logits, however short it is
_LONGEST = 256
_STEPS_BETWEEN_CHECKS = 4  # a check waits for the device


class Mixing(NamedTuple):
    k: int = 8
    weight: float = 0.0
    temperature: float = 1.0
    update: float = 0.0  # the weight of the beam update
    raw: bool = False  # the update starts from the model's own probability, not from the one already mixed


def max_tokens(source_length: int) -> int:
    return min(source_length * 3 // 2 + 20, _LONGEST)


def translate(
    model: PreTrainedModel, codec: Codec, table: Table | None, sources: Sequence[str], grid: Sequence[Mixing]
) -> list[list[str]]:
    """For each of `grid`, the translations of `sources`."""
    encoded = codec.encode_sources(sources) * len(grid)
    mixings = [mixing for mixing in grid for _ in sources]
    texts = [""] * len(encoded)
    for batch in batches_by_length([max(len(row), _MIN_WIDTH) for row in encoded], _SOURCE_TOKENS_PER_BATCH):
        rows = _search(model, codec, table, [encoded[i] for i in batch], [mixings[i] for i in batch])
        for index, row in zip(batch, rows, strict=True):
            texts[index] = codec.decode_target(row)
    return [texts[start : start + len(sources)] for start in range(0, len(texts), len(sources))]


@torch.no_grad()
def _search(
    model: PreTrainedModel, codec: Codec, table: Table | None, sources: list[list[int]], grid: list[Mixing]
) -> list[list[int]]:
    """As `generate()` with `early_stopping=True`: a sentence ends once `BEAMS` hypotheses have."""
    device, pad_id = model.device, codec.tokenizer.pad_token_id
    input_ids, mask = pad_rows(sources, pad_id, device)
    encoded = model.get_encoder()(input_ids=input_ids, attention_mask=mask.long())[0]
    encoded, mask = encoded.repeat_interleave(BEAMS, dim=0), mask.long().repeat_interleave(BEAMS, dim=0)
    limits = torch.tensor([max_tokens(len(row)) for row in sources], device=device)
    longest = int(limits.max())
    best = torch.full((len(sources), longest), pad_id, device=device)
    best_scores = torch.full((len(sources),), -torch.inf, device=device)
    ended = torch.zeros_like(limits)

    live = torch.arange(len(sources), device=device)
    tokens = torch.full((len(encoded), 1), codec.start_id, device=device)
    scores = torch.tensor([0.0] + [-1e9] * (BEAMS - 1), device=device).repeat(len(sources))
    memory = None if table is None else _Memory(table, grid, device)
    cache, states = None, []
    for step in range(longest):
        with output_layer(model).register_forward_pre_hook(lambda _, inputs: states.append(inputs[0])):
            output = model(
                encoder_outputs=BaseModelOutput(encoded),
                attention_mask=mask,
                decoder_input_ids=tokens[:, -1:],
                cache=cache,
                use_cache=True,
            )
        cache, state = output.cache, states.pop()[:, 0]
        log_probs = own = output.logits[:, 0].log_softmax(dim=-1)
        if memory is not None:
            log_probs, change = memory.mix(own, state, tokens[:, 1:])
            scores = scores + change

        top, words = log_probs.topk(2 * BEAMS)
        totals, picks = (scores[:, None] + top).view(len(live), -1).topk(2 * BEAMS)
        words = words.view(len(live), -1).gather(1, picks)
        parents = picks // (2 * BEAMS) + BEAMS * torch.arange(len(live), device=device)[:, None]
        stops = (words == codec.end_id) | (step + 1 >= limits[live, None])

        finishing = stops[:, :BEAMS] & (ended[live, None] < BEAMS)
        score, rank = (
            (totals[:, :BEAMS] / (step + 1)).masked_fill(~finishing, -torch.inf).max(1, keepdim=True)
        )
        finished = torch.cat([tokens[parents.gather(1, rank)[:, 0], 1:], words.gather(1, rank)], dim=1)
        is_best = score > best_scores[live, None]
        best[live, : step + 1] = torch.where(is_best, finished, best[live, : step + 1])
        best_scores[live] = best_scores[live].maximum(score[:, 0])
        ended[live] += finishing.sum(dim=1)

        scores, ranks = (totals - 1e9 * stops).topk(BEAMS)
        parents, words = parents.gather(1, ranks), words.gather(1, ranks)
        if (step + 1) % _STEPS_BETWEEN_CHECKS == 0:
            going_on = (ended[live] < BEAMS).nonzero()[:, 0]
            if not len(going_on):
                break
            if len(going_on) < len(live):
                live, scores, parents, words = (t[going_on] for t in (live, scores, parents, words))
                encoded, mask = encoded[parents.flatten()], mask[parents.flatten()]
                cache.cross_attention_cache.reorder_cache(parents.flatten())
        scores, parents, words = scores.flatten(), parents.flatten(), words.flatten()
        cache.self_attention_cache.reorder_cache(parents)
        tokens = torch.cat([tokens[parents], words[:, None]], dim=1)
        if memory is not None:
            memory.advance(parents, own[parents, words], log_probs[parents, words])
    return best.tolist()


class _Memory:
    """What each beam carries for the memory. Histories are newest first."""

    def __init__(self, table: Table, grid: list[Mixing], device: torch.device) -> None:
        self._table, self._k = table, max(mixing.k for mixing in grid)
        self._mixings = torch.tensor(grid, dtype=torch.float32, device=device).repeat_interleave(BEAMS, dim=0)
        self._reach = max(table.layout.ngram - 1, 1)
        self._states: list[torch.Tensor] = []
        self._own = self._mixed = self._mixings[:, :0]

    def mix(
        self, log_probs: torch.Tensor, state: torch.Tensor, written: torch.Tensor
    ) -> tuple[torch.Tensor, torch.Tensor]:
        """The next token's log-probabilities, and the change to each beam's score."""
        k, weight, temperature, update, raw = self._mixings.split(1, dim=1)
        ngram = self._table.layout.ngram
        self._states = [state, *(self._states or [state] * ngram)][:ngram]
        positions = torch.full((len(state),), written.shape[1], device=state.device)
        distances, tokens = self._table.search(self._states, positions, self._k)
        distances = distances.masked_fill(torch.arange(self._k, device=state.device) >= k, torch.inf)
        shares = (-distances / temperature).softmax(dim=-1).nan_to_num(0.0)
        weight = weight * distances[:, :1].isfinite()

        count = self._mixed.shape[1]
        agrees = tokens[..., 1 : count + 1] == written.flip(1)[:, None, :count]
        support = (shares[..., None] * agrees).sum(dim=1)
        start = torch.where(raw > 0, self._own, self._mixed)
        before, self._mixed = self._mixed, (torch.log1p(-weight) + start).logaddexp((weight * support).log())
        change = (update * (self._mixed - before)).sum(dim=1)
        return interpolate(log_probs, torch.zeros_like(weight), tokens[..., 0], Votes(shares, weight)), change

    def advance(self, parents: torch.Tensor, own: torch.Tensor, mixed: torch.Tensor) -> None:
        self._mixings = self._mixings[parents]
        self._states = [state[parents] for state in self._states]
        self._own = torch.cat([own[:, None], self._own[parents]], dim=1)[:, : self._reach]
        self._mixed = torch.cat([mixed[:, None], self._mixed[parents]], dim=1)[:, : self._reach]
