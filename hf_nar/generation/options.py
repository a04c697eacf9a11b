"""The options of a parallel model's `generate()`."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from ..retrieval.config import KNNConfig
from ..retrieval.datastore import inner_store
from ..retrieval.store import Store
from .decoding import Plan
from .decodings import DECODINGS
from .ranking import RANKINGS, Ranker
from .steering import Processor, Steering
from .stock_options import is_neutral, options_in

# The options of our own that a checkpoint saves.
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

# The options that need a choice of lengths, each with the value that asks for none.
LENGTH_OPTIONS = {
    "length_beam_size": 1,
    "num_return_sequences": 1,
    "ranking": "tokens",
    "length_reward": 0,
    "prune_lengths": False,
    "teacher": None,
    "decoder_input_ids": None,
}

_MAX_REWARD = 10  # a length to a higher power could overflow
_MINIMUMS = {
    "num_iterations": 1,
    "length_beam_size": 1,
    "num_return_sequences": 1,
    "max_length": 2,
    "max_new_tokens": 2,
    "min_length": 0,
    "min_new_tokens": 0,
}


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
    min_length: int | None = None
    min_new_tokens: int | None = None
    bad_words_ids: Sequence[Sequence[int]] = ()
    suppress_tokens: Sequence[int] = ()
    begin_suppress_tokens: Sequence[int] = ()
    logits_processor: Sequence[Processor] = ()
    renormalize_logits: bool = False
    decoder_input_ids: Any = None
    teacher: Any = None
    datastore: Store | None = None
    knn_config: KNNConfig | None = None
    return_dict_in_generate: bool = False
    output_scores: bool = False
    output_logits: bool = False
    output_hidden_states: bool = False
    output_attentions: bool = False
    output_passes: bool = False
    output_memory: bool = False

    def __post_init__(self) -> None:
        for name, minimum in _MINIMUMS.items():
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
        if self.decoder_input_ids is not None and self.num_return_sequences > 1:
            raise ValueError(
                "A draft in decoder_input_ids has one length, so num_return_sequences must be 1."
            )
        if self.max_tokens and (self.min_new_tokens or self.min_length or 0) > self.max_tokens + 1:
            raise ValueError(
                "min_length or min_new_tokens asks for more than max_length or max_new_tokens allows."
            )
        if not isinstance(self.logits_processor, Sequence):
            raise TypeError(f"logits_processor must be a list, not a {type(self.logits_processor).__name__}.")
        if self.num_return_sequences > self.length_beam_size:
            raise ValueError(
                f"num_return_sequences cannot exceed length_beam_size, which is {self.length_beam_size}."
            )
        if self.knn_config is not None and self.datastore is None:
            raise ValueError("knn_config needs a datastore.")
        if self.output_memory and self.datastore is None:
            raise ValueError("output_memory needs a datastore.")
        if self.shortlist is not None and not isinstance(self.shortlist, list | tuple | range):
            raise TypeError(f"shortlist must be a list of token ids, not a {type(self.shortlist).__name__}.")

    @property
    def max_tokens(self) -> int | None:
        """The most tokens that a hypothesis may have before its </s>."""
        limit = self.max_new_tokens or self.max_length
        return limit and limit - 1

    @property
    def min_tokens(self) -> int:
        """The fewest before its </s>. As in any `generate()`, min_new_tokens does not count that one."""
        fewest = max(1, self.min_new_tokens or (self.min_length or 0) - 1)
        return min(fewest, self.max_tokens or fewest)

    @property
    def wants_details(self) -> bool:
        return self.return_dict_in_generate or self.output_passes or self.output_memory

    @property
    def wants_layers(self) -> bool:
        return self.wants_details and (self.output_hidden_states or self.output_attentions)

    @property
    def wants_scores(self) -> bool:
        return self.wants_details and (self.output_scores or self.output_logits)

    @property
    def needs_states(self) -> bool:
        return self.datastore is not None or self.wants_scores

    @property
    def needs_history(self) -> bool:
        return self.output_passes or self.wants_layers

    def steering(self, config: Any) -> Steering | None:
        words = [_token_ids("each of bad_words_ids", word, config) for word in self.bad_words_ids]
        banned = _token_ids("suppress_tokens", self.suppress_tokens, config)
        first = _token_ids("begin_suppress_tokens", self.begin_suppress_tokens, config)
        banned_before = dict.fromkeys(first, 1)
        if config.conventions.predicts_end and self.min_tokens > 1:
            banned_before[config.eos_token_id] = self.min_tokens
        if not (words or banned or banned_before or self.logits_processor or self.renormalize_logits):
            return None
        return Steering(
            config.pad_token_id,
            banned + [word[0] for word in words if len(word) == 1],
            banned_before,
            [word for word in words if len(word) > 1],
            self.logits_processor,
            self.renormalize_logits,
        )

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
        if not decoding.has_lengths and (asked := self._length_options()):
            raise ValueError(
                f"decoding={self.decoding!r} writes one translation, whose length is not chosen beforehand, "
                f"so it takes no {', '.join(asked)}."
            )

    def _length_options(self) -> list[str]:
        asked = [name for name, neutral in LENGTH_OPTIONS.items() if getattr(self, name) != neutral]
        return asked + ["min_length or min_new_tokens"] * (self.min_tokens > 1)


def _token_ids(name: str, given: Any, config: Any) -> list[int]:
    ids = given.tolist() if hasattr(given, "tolist") else given
    if not isinstance(ids, Iterable) or not all(
        isinstance(i, int) and 0 <= i < config.vocab_size for i in ids
    ):
        raise ValueError(f"{name} must be a list of token ids below {config.vocab_size}, not {given!r:.60}.")
    return list(ids)


def resolve_options(given: Mapping[str, Any], generation_config: Any, decodings: Sequence[str]) -> Options:
    """Lay the call's options over its `generation_config`, if it has one, and that over the checkpoint's.

    `decodings` are those of the model, its default first.
    """
    given, names = dict(given), [field.name for field in fields(Options)]
    saved: dict[str, Any] = {}
    for config in filter(None, (generation_config, given.pop("generation_config", None))):
        saved = _over(saved, options_in(config, names, generation_config))
    draft, labels = given.get("decoder_input_ids"), given.get("labels")
    if labels is not None and getattr(draft, "shape", None) == getattr(labels, "shape", None):
        given.pop("decoder_input_ids", None)  # a training batch's, made from its labels
    asked = saved | given
    if unknown := [n for n in asked if n not in names and not is_neutral(n, asked[n], generation_config)]:
        raise ValueError(f"A parallel model has no option {', '.join(unknown)}. It has {', '.join(names)}.")
    given, saved = ({name: some[name] for name in names if name in some} for some in (given, saved))
    if given.get("shortlist") is not None and not asked.get("fast"):
        raise ValueError("shortlist needs fast=True.")
    decoding = given.get("decoding") or saved.get("decoding", decodings[0])
    if decoding not in decodings:
        raise ValueError(
            f"This model has no decoding {decoding!r}. It has {', '.join(decodings)}."
            + ("" if decoding in DECODINGS else " One of your own needs hf_nar.register_decoding first.")
        )
    if unregistered := [name for name in (decoding, decodings[0]) if name not in DECODINGS]:
        raise ValueError(f"The model's decoding {unregistered[0]!r} needs hf_nar.register_decoding first.")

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
    return Options(**(_over(defaults | saved, given) | {"decoding": decoding}))


def _over(below: dict[str, Any], above: dict[str, Any]) -> dict[str, Any]:
    """Two layers of options as one. A limit from above replaces the same limit under its other name."""
    replaced = {f"{side}_new_tokens" for side in ("min", "max") if f"{side}_length" in above}
    return {name: value for name, value in below.items() if name not in replaced} | above
