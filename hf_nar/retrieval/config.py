"""Retrieval settings."""

import math
from dataclasses import asdict, dataclass, replace
from numbers import Real
from typing import Literal, NamedTuple

_DEFAULT_K = 16
_UNGATED_WEIGHT = 0.5
_DEFAULT_EXAMPLES = 4
DEFAULT_PROBES = 16


@dataclass(frozen=True)
class KNNConfig:
    """How a memory steers a model. What is left unset is taken from the store, or else calibrated.

    Args:
        scope: `"similar"` searches the entries whose source is most like the input, and needs no
            keys in advance. `"all"` searches every key, as the papers do.
        k: Neighbours for each token.
        weight: The memory's share of the probability, from 0 to 1. It is fixed, unless `gate=True`
            makes it the upper limit.
        temperature: Weighs neighbours by `softmax(-squared distance / temperature)`, as the papers do.
        gate: Lowers the weight to zero as the input and the neighbours get less alike. On unless a
            `weight` is given.
        beam_update: Re-scores each beam's earlier tokens with its neighbours' n-grams. On for n > 1.
        examples: How many of the best matches a decoder-only model gets in its prompt, whatever the `weight`.
        exact: Whether the scope `"all"` compares every key, or asks a faiss index. Exact for a small store.
        probes: How many of the index's lists of keys are searched. More are slower, and miss less.
    """

    scope: Literal["similar", "all"] | None = None
    k: int | None = None
    weight: float | None = None
    temperature: float | None = None
    gate: bool | None = None
    beam_update: bool | None = None
    examples: int | None = None
    exact: bool | None = None
    probes: int | None = None

    def __post_init__(self) -> None:
        if self.scope not in (None, "similar", "all"):
            raise ValueError(f"scope must be 'similar' or 'all', not {self.scope!r}.")
        for name in ("k", "probes"):
            if (value := getattr(self, name)) is not None and (not isinstance(value, int) or value < 1):
                raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}.")
        if self.weight is not None and not (isinstance(self.weight, Real) and 0 <= float(self.weight) <= 1):
            raise ValueError(f"weight must be from 0 to 1, not {self.weight!r}.")
        if self.temperature is not None and not (
            isinstance(self.temperature, Real) and 0 < float(self.temperature) < math.inf
        ):
            raise ValueError(f"temperature must be a positive number, not {self.temperature!r}.")
        if self.examples is not None and (type(self.examples) is not int or self.examples < 0):
            raise ValueError(f"examples must be a whole number of at least 0, not {self.examples!r}.")
        for name in ("gate", "beam_update", "exact"):
            if getattr(self, name) not in (None, True, False):
                raise ValueError(f"{name} must be True or False, not {getattr(self, name)!r}.")


class Settings(NamedTuple):
    """A `KNNConfig` with the defaults filled in."""

    scope: str
    k: int
    weight: float
    temperature: float | None
    gate: bool
    beam_update: bool
    span: int  # how many tokens each neighbour brings: its own and those before it
    examples: int
    exact: bool | None  # None goes by the number of keys
    probes: int


def override(saved: KNNConfig, given: KNNConfig | None) -> KNNConfig:
    if given is not None and not isinstance(given, KNNConfig):
        raise TypeError(f"knn_config must be an hf_nar.KNNConfig, not {type(given).__name__}.")
    return replace(
        saved, **{name: value for name, value in asdict(given or saved).items() if value is not None}
    )


def resolve(config: KNNConfig, ngram: int) -> Settings:
    gate = config.weight is None if config.gate is None else config.gate
    beam_update = ngram > 1 if config.beam_update is None else config.beam_update
    return Settings(
        scope=config.scope or "similar",
        k=config.k or _DEFAULT_K,
        weight=(1.0 if gate else _UNGATED_WEIGHT) if config.weight is None else config.weight,
        temperature=config.temperature,
        gate=gate,
        beam_update=beam_update,
        span=max(ngram, 2) if beam_update else ngram,
        examples=_DEFAULT_EXAMPLES if config.examples is None else config.examples,
        exact=config.exact,
        probes=config.probes or DEFAULT_PROBES,
    )
