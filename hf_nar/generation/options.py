"""The options of a parallel model's `generate()`."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from ..retrieval.config import KNNConfig
from ..retrieval.datastore import inner_store
from ..retrieval.store import Store
from .decoding import Plan
from .decodings import DECODINGS
from .ranking import RANKINGS, Ranker

# What a checkpoint's generation_config may set.
SAVED_OPTIONS = (
    "decoding",
    "num_iterations",
    "length_beam_size",
    "mask_repeat_variant",
    "ranking",
    "length_reward",  # transformers refuses to save a length_penalty without beams
    "remove_duplicates",
    "shortlist",
)

_MAX_REWARD = 10  # a length to a higher power could overflow
# Seq2SeqTrainer passes these. Decoding must not look at labels.
_IGNORED = ("labels", "synced_gpus", "decoder_input_ids", "token_type_ids")
# Stock options whose neutral value is what a parallel model does anyway.
_NEUTRAL = {"num_beams": (None, 1), "do_sample": (None, False)}


@dataclass(frozen=True)
class Options:
    """The options of one call, which docs/parallel-models.md describes."""

    decoding: str
    num_iterations: int
    length_beam_size: int
    mask_repeat_variant: str | None = None
    ranking: str = "tokens"
    length_reward: float = 0.0
    remove_duplicates: bool = False
    shortlist: Sequence[int] | None = None
    fast: bool = False
    prune_lengths: bool = False
    num_return_sequences: int = 1
    max_length: int | None = None
    max_new_tokens: int | None = None
    teacher: Any = None
    datastore: Store | None = None
    knn_config: KNNConfig | None = None
    return_dict_in_generate: bool = False
    output_scores: bool = False
    output_passes: bool = False

    def __post_init__(self) -> None:
        minimums = {"num_iterations": 1, "length_beam_size": 1, "num_return_sequences": 1}
        for name, minimum in (minimums | {"max_length": 2, "max_new_tokens": 2}).items():
            value = getattr(self, name)
            if value is not None and (not isinstance(value, int) or value < minimum):
                raise ValueError(f"{name} must be a whole number of at least {minimum}, not {value!r}.")
        self._check_decoding()
        if self.ranking not in RANKINGS:
            raise ValueError(f"ranking must be one of {RANKINGS}, not {self.ranking!r}.")
        if not isinstance(self.length_reward, int | float) or not abs(self.length_reward) <= _MAX_REWARD:
            raise ValueError(
                f"length_reward must be from -{_MAX_REWARD} to {_MAX_REWARD}, not {self.length_reward!r}."
            )
        if self.num_return_sequences > self.length_beam_size:
            raise ValueError(
                f"num_return_sequences cannot exceed length_beam_size, which is {self.length_beam_size}."
            )
        if self.knn_config is not None and self.datastore is None:
            raise ValueError("knn_config needs a datastore.")
        if self.shortlist is not None and not isinstance(self.shortlist, list | tuple | range):
            raise TypeError(f"shortlist must be a list of token ids, not a {type(self.shortlist).__name__}.")

    @property
    def max_tokens(self) -> int | None:
        """The most tokens that a hypothesis may have before its </s>."""
        limit = self.max_new_tokens or self.max_length
        return limit and limit - 1

    def plan(self, candidates: int, ranker: Ranker) -> Plan:
        # No length is dropped if the runners-up are wanted, or if a teacher may rank them otherwise.
        prunes = (
            self.prune_lengths and candidates > 1 and self.num_return_sequences == 1 and self.teacher is None
        )
        return Plan(self.num_iterations, candidates, self.mask_repeat_variant, prunes, ranker)

    def _check_decoding(self) -> None:
        decoding, variant = DECODINGS[self.decoding], self.mask_repeat_variant
        if variant is not None and variant not in decoding.variants:
            if owner := next((name for name, other in DECODINGS.items() if variant in other.variants), None):
                raise ValueError(f"mask_repeat_variant is for decoding={owner!r}, not {self.decoding!r}.")
            raise ValueError(
                f"mask_repeat_variant must be one of {(None, *decoding.variants)}, not {variant!r}."
            )
        if decoding.has_fixed_passes and self.num_iterations != decoding.default_passes:
            raise ValueError(
                f"decoding={self.decoding!r} takes no num_iterations but {decoding.default_passes}."
            )


def resolve_options(given: Mapping[str, Any], generation_config: Any, decodings: Sequence[str]) -> Options:
    """Lay the call's options over the checkpoint's. `decodings` are those of the model, its default first."""
    names = [field.name for field in fields(Options)]
    given = {
        name: value
        for name, value in given.items()
        if name not in _IGNORED and not (name in _NEUTRAL and value in _NEUTRAL[name])
    }
    if unknown := [name for name in given if name not in names]:
        raise ValueError(f"A parallel model has no option {', '.join(unknown)}. It has {', '.join(names)}.")
    if given.get("shortlist") is not None and not given.get("fast"):
        raise ValueError("shortlist needs fast=True.")
    saved = {
        name: value for name in SAVED_OPTIONS if (value := getattr(generation_config, name, None)) is not None
    }
    decoding = given.get("decoding") or saved.get("decoding", decodings[0])
    if decoding not in decodings or decoding not in DECODINGS:
        raise ValueError(f"This model has no decoding {decoding!r}. It has {', '.join(decodings)}.")

    # A saved option that does not suit the call's decoding is not the caller's mistake.
    if not DECODINGS[decoding].variants:
        saved.pop("mask_repeat_variant", None)
    if DECODINGS[decoding].has_fixed_passes:
        saved.pop("num_iterations", None)
    if given.get("datastore") is not None:
        given["datastore"] = inner_store(given["datastore"])
    defaults: dict[str, Any] = {
        "num_iterations": DECODINGS[decoding].default_passes,
        "length_beam_size": 1 if DECODINGS[decodings[0]].default_passes == 1 else 5,
    }
    given = {
        name: value for name, value in given.items() if value is not None or name == "mask_repeat_variant"
    }
    return Options(**(defaults | saved | given | {"decoding": decoding}))
