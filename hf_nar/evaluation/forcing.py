"""Searching a memory once along given translations, so that any settings can be scored without decoding."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import torch
from transformers import PreTrainedModel

from ..families.batching import batches_by_length
from ..families.codec import Codec
from ..families.forcing import Pairs, max_batch_tokens
from ..families.registry import output_layer
from ..families.runtime import device_of, evaluating
from ..retrieval.calibration import Calibration, calibration_for
from ..retrieval.config import KNNConfig, Settings
from ..retrieval.ngrams import pool_ngrams
from ..retrieval.store import Store
from ..retrieval.votes import Neighbours, count_votes

# Under weight 1, a token that no neighbour has would make a whole sum infinite.
_MIN_PROBABILITY = 1e-30


class Found(NamedTuple):
    """What a memory finds for a batch of queries."""

    neighbours: Neighbours
    gate: torch.Tensor  # [sentences]
    unit: float
    calibration: Calibration = calibration_for(None, 1)


# From a batch's sources and its states, [sentences, positions, width].
Lookup = Callable[[list[str], torch.Tensor], Found | None]
# From a batch to each label's state and log-probabilities.
Pass = Callable[[Pairs], tuple[torch.Tensor, torch.Tensor]]


@dataclass(frozen=True)
class Forced:
    """What the model and the memory give known translations, with one row for each target token.

    The tokens of a pair are adjacent.
    """

    pairs: torch.Tensor  # the number of each token's pair
    tokens: torch.Tensor
    log_probs: torch.Tensor  # by the model alone
    gate: torch.Tensor
    neighbours: Neighbours  # [tokens, 1, k], nearest first
    neighbour_log_probs: torch.Tensor  # the model's here, for the neighbours' tokens
    unit: float
    calibration: Calibration
    parallel: bool

    def mixed_log_probs(self, settings: Settings) -> torch.Tensor:
        """What decoding under `settings` gives each token, leaving out the beam update."""
        neighbours = Neighbours(*(tensor[:, :, : settings.k] for tensor in self.neighbours))
        here = self.neighbour_log_probs[..., : settings.k]
        shares, weight = (
            votes[:, 0]
            for votes in count_votes(neighbours, here, self.gate, self.unit, settings, self.calibration)
        )
        total, windows = torch.zeros_like(self.log_probs), torch.zeros_like(self.log_probs)
        for offset in range(min(neighbours.tokens.shape[-1] if self.parallel else 1, len(total))):
            covered = slice(len(total) - offset)
            in_pair = self.pairs[offset:] == self.pairs[covered]
            agrees = neighbours.tokens[offset:, 0, :, offset] == self.tokens[covered, None]
            support = (shares[offset:] * agrees).sum(dim=-1)
            total[covered] += in_pair * self.log_probs[covered].exp().lerp(support, weight[offset:, 0])
            windows[covered] += in_pair
        return (total / windows).clamp(min=_MIN_PROBABILITY).log()

    def totals(self, settings: Settings | None = None) -> list[float]:
        """Each pair's log-probability: with the memory under `settings`, or by the model alone."""
        log_probs = self.log_probs if settings is None else self.mixed_log_probs(settings)
        return torch.bincount(self.pairs.cpu(), log_probs.cpu().double()).tolist()

    def retrieved(self) -> tuple[list[int], list[list[int]], list[int]]:
        """For each predicted token: its pair, its neighbours' tokens (-1 for a missing one), and itself."""
        is_last = self.pairs != torch.nn.functional.pad(self.pairs[1:], (0, 1), value=-1)
        predicted = ~(is_last & self.parallel)  # a parallel model is given its </s>
        found = self.neighbours.tokens[..., 0].masked_fill(self.neighbours.distances.isinf(), -1)
        return self.pairs[predicted].tolist(), found[predicted, 0].tolist(), self.tokens[predicted].tolist()


def store_lookup(store: Store, model: PreTrainedModel, settings: Settings) -> Lookup:
    store.check_model(model)

    def lookup(sources: list[str], states: torch.Tensor) -> Found | None:
        retrieval = store.retriever_for(model).start(sources, settings, states.device)
        if retrieval is None:
            return None
        found = retrieval.search(pool_ngrams(states, store.ngram))
        found = found._replace(tokens=found.tokens[..., : store.ngram])
        return Found(found, retrieval.gate, retrieval.unit, retrieval.calibration)

    return lookup


def no_lookup(sources: list[str], states: torch.Tensor) -> Found | None:
    return None


def fits(codec: Codec, pairs: Sequence[tuple[str, str]]) -> list[bool]:
    """Whether the model can take each pair whole."""
    return [max(map(len, sides)) <= codec.max_tokens for sides in zip(*_encode(codec, pairs), strict=True)]


def force(
    model: PreTrainedModel,
    codec: Codec,
    pairs: Sequence[tuple[str, str]],
    lookups: Sequence[Lookup],
    run: Pass | None = None,
) -> list[Forced]:
    """One run of the model over `pairs`, and what each of `lookups` finds along it."""
    run = run or partial(codec.family.force_distributions, model, codec.start_id)
    sources, targets = _encode(codec, pairs)
    max_tokens = max_batch_tokens(output_layer(model).out_features, device_of(model))
    lengths = [max(map(len, sides)) for sides in zip(sources, targets, strict=True)]
    chunks: list[list[Forced]] = [[] for _ in lookups]
    with evaluating(model):
        for batch in batches_by_length(lengths, max_tokens):
            rows = [sources[i] for i in batch], [targets[i] for i in batch]
            padded = codec.pairs(*rows, device_of(model))
            (states, log_probs), labels, real = run(padded), padded.labels, padded.real
            numbers = torch.tensor(batch, device=device_of(model))[:, None].expand_as(labels)
            for done, lookup in zip(chunks, lookups, strict=True):
                neighbours, gate, unit, calibration = lookup(
                    [pairs[i][0] for i in batch], states
                ) or _nothing(labels)
                chunk = Forced(
                    numbers[real],
                    labels[real],
                    log_probs.gather(-1, labels[..., None])[..., 0][real],
                    gate[:, None].expand_as(labels)[real],
                    Neighbours(*(tensor[real][:, None] for tensor in neighbours)),
                    log_probs.gather(-1, neighbours.tokens[..., 0])[real][:, None],
                    unit,
                    calibration,
                    codec.family.is_parallel,
                )
                done.append(chunk)
    return [_joined(done) for done in chunks]


def force_store(
    model: PreTrainedModel,
    pairs: Sequence[tuple[str, str]],
    stores: Sequence[Store],
    config: KNNConfig | None,
) -> list[Forced]:
    """What each store finds along `pairs`. Their keys must be of one pass."""
    retriever = stores[0].retriever_for(model)
    lookups = [store_lookup(store, model, store.settings(config)) for store in stores]
    run = partial(retriever.maker.family.force_distributions, model, retriever.codec.start_id)
    return force(model, retriever.codec, pairs, lookups, run)


def _encode(codec: Codec, pairs: Sequence[tuple[str, str]]) -> tuple[list[list[int]], list[list[int]]]:
    sources, targets = zip(*pairs, strict=True)
    return codec.encode_sources(sources), codec.encode_targets(targets)


def _nothing(labels: torch.Tensor) -> Found:
    zeros = torch.zeros(*labels.shape, 1, device=labels.device)
    whole = zeros[..., None].long()
    return Found(Neighbours(zeros + torch.inf, whole, zeros, zeros, whole), zeros[:, 0, 0], 0.0)


def _joined(chunks: list[Forced]) -> Forced:
    """Join the batches' results.

    A batch that found fewer neighbours than the others is padded with missing ones.
    """

    def padded(tensors: Sequence[torch.Tensor], value: float = 0.0) -> torch.Tensor:
        sizes = [max(sizes) for sizes in zip(*(tensor.shape for tensor in tensors), strict=True)]
        margins = [
            [
                side
                for axis in range(tensor.dim() - 1, 0, -1)
                for side in (0, sizes[axis] - tensor.shape[axis])
            ]
            for tensor in tensors
        ]
        pad = torch.nn.functional.pad
        return torch.cat([pad(t, margin, value=value) for t, margin in zip(tensors, margins, strict=True)])

    distances, *others = zip(*(chunk.neighbours for chunk in chunks), strict=True)
    return Forced(
        pairs=torch.cat([chunk.pairs for chunk in chunks]),
        tokens=torch.cat([chunk.tokens for chunk in chunks]),
        log_probs=torch.cat([chunk.log_probs for chunk in chunks]),
        gate=torch.cat([chunk.gate for chunk in chunks]),
        neighbours=Neighbours(padded(distances, torch.inf), *map(padded, others)),
        neighbour_log_probs=padded([chunk.neighbour_log_probs for chunk in chunks]),
        unit=max(chunk.unit for chunk in chunks) or 1.0,
        calibration=max(chunks, key=lambda chunk: chunk.unit).calibration,  # of one that found something
        parallel=chunks[0].parallel,
    )
