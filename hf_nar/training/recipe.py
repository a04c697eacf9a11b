"""The settings of a training run, and reading them from TOML."""

import math
import re
import tomllib
from collections.abc import Sequence
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import Any, get_args, get_origin

from ..formats.reading import decode_text, naming_errors
from ..modeling.architectures import ARCHITECTURES

_CHOICES = {
    "optimizer": ("adamw", "muon"),
    "schedule": ("linear", "inverse_sqrt", "timed"),
    "precision": ("auto", "no", "bf16", "fp16"),
}
_POSITIVE = ("steps", "batch_tokens", "max_tokens", "validate_every", "average", "learning_rate")
_BELOW_ONE = ("adam_beta2", "label_smoothing")


@dataclass(frozen=True)
class Recipe:
    """The settings of a training run, which docs/training.md describes.

    The defaults suit a small corpus and a CPU.
    """

    architecture: str = "cmlm"
    vocabulary: int = 8000
    steps: int = 4000
    batch_tokens: int = 2048
    update_tokens: int = 0
    max_tokens: int = 256
    optimizer: str | None = None
    learning_rate: float | None = None
    rate_factors: dict[str, float] = field(default_factory=dict)
    warmup_steps: int = 200
    schedule: str = "linear"
    adam_beta2: float = 0.98
    adam_epsilon: float = 1e-8
    weight_decay: float = 0.01
    clip_norm: float = 1.0
    label_smoothing: float = 0.1
    precision: str = "auto"
    freeze: list[str] = field(default_factory=list)
    validate_every: int = 250
    average: int = 5
    save_half: bool = False
    shortlist: bool = False
    seed: int = 0
    model: dict[str, Any] = field(default_factory=dict)
    generation: dict[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        choices = _CHOICES | {"architecture": _architectures()}
        for setting in fields(self):
            name, value = setting.name, getattr(self, setting.name)
            check_kind(name, value, setting.type)
            if name in choices and value not in (None, *choices[name]):
                raise ValueError(f"{name} must be one of {', '.join(choices[name])}, not {value!r}.")
            if isinstance(value, int | float):
                limit = 1 if name in _BELOW_ONE else math.inf
                if not 0 <= value < limit or (value == 0 and name in _POSITIVE):
                    raise ValueError(f"{name} cannot be {value}.")
        for module, factor in self.rate_factors.items():
            if type(factor) not in (int, float) or not 0 < factor < math.inf:
                raise ValueError(f"rate_factors.{module} must be a positive number, not {factor!r}.")

    def batches_per_process(self, processes: int) -> int:
        """How many batches each process takes in one step."""
        return max(1, round(self.update_tokens / (self.batch_tokens * processes)))

    def rate_share(self, step: int, time_left: float = 1.0) -> float:
        """The share of the peak learning rate at which step `step`, from 1, is taken.

        `time_left` is the share of the run's minutes that remains.
        """
        if step <= self.warmup_steps:
            return step / self.warmup_steps
        if self.schedule == "inverse_sqrt":
            return math.sqrt(max(self.warmup_steps, 1) / step)
        steps_left = (self.steps - step + 1) / (self.steps - self.warmup_steps)
        return min(steps_left, time_left) if self.schedule == "timed" else steps_left


def _architectures() -> tuple[str, ...]:
    return *ARCHITECTURES, "teacher"


def check_kind(name: str, value: Any, annotation: Any) -> None:
    container = get_origin(annotation) in (list, dict)
    kinds = [get_origin(kind) or kind for kind in (not container and get_args(annotation)) or [annotation]]
    if type(value) not in kinds and not (type(value) is int and float in kinds):
        raise ValueError(f"{name} must be of type {kinds[0].__name__}, not {value!r}.")


def read_recipe(path: Path | None, assignments: Sequence[str] = ()) -> Recipe:
    """Read a recipe from the file, then its table for the chosen architecture, then each NAME=VALUE."""
    written: dict[str, Any] = {}
    if path is not None:
        with naming_errors(str(path)):
            written = tomllib.loads(decode_text(path.read_bytes()))
    assigned = _merged(*map(_parse_assignment, assignments))
    special = {name: written.pop(name, {}) for name in _architectures()}
    named = str((written | assigned).get("architecture", Recipe.architecture))
    architecture = next((name for name in special if name.lower() == named.lower()), named.lower())
    settings = _merged(written, special.get(architecture, {}), assigned, {"architecture": architecture})
    names = [setting.name for setting in fields(Recipe)]
    if unknown := [name for name in settings if name not in names]:
        raise ValueError(f"A recipe has no setting {unknown[0]}. It has {', '.join(names)}.")
    return Recipe(**settings)


def _parse_assignment(assignment: str) -> dict[str, Any]:
    name, _, value = (part.strip() for part in assignment.partition("="))
    # The shell has usually eaten a word's quotes.
    is_word = re.fullmatch(r"[^\W\d][\w-]*", value) and value.lower() not in ("true", "false")
    with naming_errors(f"--set {assignment} is not NAME=VALUE"):
        return tomllib.loads(f"{name} = '{value}'" if is_word else f"{name} = {_lower_boolean(value)}")


def _lower_boolean(value: str) -> str:
    return value.lower() if value.isalpha() else value


def _merged(*tables: dict[str, Any]) -> dict[str, Any]:
    merged: dict[str, Any] = {}
    for name, value in (item for table in tables for item in table.items()):
        both_tables = isinstance(value, dict) and isinstance(merged.get(name), dict)
        merged[name] = merged[name] | value if both_tables else value
    return merged
