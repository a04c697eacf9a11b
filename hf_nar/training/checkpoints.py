"""What a run keeps on disk: the state to resume from, and the weights that scored best."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypedDict

import torch

from ..retrieval.storage import publishing

Weights = dict[str, torch.Tensor]


class Validation(TypedDict):
    """The record of one validation."""

    step: int
    seconds: float
    loss: float
    bleu: float


def best_steps(history: Sequence[Validation], count: int) -> list[int]:
    ranked = sorted(history, key=lambda done: (done["bleu"], done["step"]), reverse=True)
    return [done["step"] for done in ranked[:count]]


class Checkpoints:
    """A run's saved states: the last, to resume from, and the best few, to average."""

    def __init__(self, output: Path, identity: dict[str, Any], keep: int) -> None:
        """Keep a run's checkpoints in `output`.

        `identity` is all that must be the same for a run to go on.
        """
        self._output, self._identity, self._keep = output, identity, keep
        self._folder = output / "checkpoints"
        self._last = self._folder / "last.pt"

    def resume(self) -> dict[str, Any] | None:
        if not self._last.exists():
            if self._output.exists() and any(path != self._folder for path in self._output.iterdir()):
                raise ValueError(
                    f"{self._output} holds other files, and no run to resume. Name a new folder."
                )
            return None
        state = torch.load(self._last, map_location="cpu", weights_only=True)
        if changed := [
            name for name, value in self._identity.items() if state["identity"].get(name) != value
        ]:
            raise ValueError(
                f"{self._output} holds a run that differs in {', '.join(changed)}. "
                "Repeat its command to resume it, or name a new folder."
            )
        return state

    def save(self, weights: Weights, history: Sequence[Validation], **state: Any) -> None:
        """Save the state to resume from, and keep the weights of the best steps only."""
        # In this order, a kill at any moment leaves every file that last.pt counts on.
        self._folder.mkdir(parents=True, exist_ok=True)
        kept = {self._path(step) for step in best_steps(history, self._keep)}
        if (newest := self._path(history[-1]["step"])) in kept:
            with publishing(newest) as draft, draft.open("wb") as file:
                torch.save(weights, file)
        with publishing(self._last) as draft, draft.open("wb") as file:
            torch.save({"identity": self._identity, "weights": weights, "history": history, **state}, file)
        for path in set(self._folder.glob("step-*.pt")) - kept:
            path.unlink()

    def average(self, steps: Sequence[int]) -> Weights:
        """The mean of the weights saved at `steps`.

        Counters, which cannot be averaged, are those of the first step.
        """
        mean: Weights = {}
        for count, step in enumerate(steps, 1):
            for name, tensor in torch.load(self._path(step), map_location="cpu", weights_only=True).items():
                if name not in mean:
                    mean[name] = tensor.clone()
                elif tensor.is_floating_point():
                    mean[name] += (tensor - mean[name]) / count
        return mean

    def _path(self, step: int) -> Path:
        return self._folder / f"step-{step}.pt"
