"""The training loop. Each step's batches and random numbers follow from its number alone."""

import math
import sys
import time
from collections.abc import Sequence
from contextlib import nullcontext

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils import gather_object
from sacrebleu import BLEU
from torch.nn.attention import SDPBackend, sdpa_kernel
from tqdm.auto import tqdm
from transformers import PreTrainedModel

from ..families.codec import Codec
from ..families.forcing import Pairs
from ..families.runtime import cuda_has_bfloat16
from ..text.entries import Entry
from ..text.languages import base_language
from .batches import TokenBatches
from .checkpoints import Checkpoints, Validation, best_steps
from .decoding import default_batch_size, translate_plainly
from .optimizers import make_optimizer
from .recipe import Recipe

# cuDNN's attention is compiled anew for each shape, and token batches have many.
_ATTENTION_BACKENDS = [SDPBackend.FLASH_ATTENTION, SDPBackend.EFFICIENT_ATTENTION, SDPBackend.MATH]


def make_accelerator(precision: str) -> Accelerator:
    if precision == "auto":
        precision = "bf16" if cuda_has_bfloat16() else "fp16" if torch.cuda.is_available() else "no"
    # Without cpu=True, each process of a CPU launch believes that it is the only one.
    return Accelerator(cpu=not torch.accelerator.is_available(), mixed_precision=precision)


class Training:
    """The loop of one training run, with its validations and checkpoints."""

    def __init__(
        self,
        accelerator: Accelerator,
        model: PreTrainedModel,
        codec: Codec,
        recipe: Recipe,
        validation: Sequence[Entry],
        tgt_lang: str,
        checkpoints: Checkpoints,
    ) -> None:
        self._accelerator, self._model, self._codec, self._recipe = accelerator, model, codec, recipe
        self._validation, self._checkpoints = validation, checkpoints
        # Japanese and Korean would need MeCab. Characters rank checkpoints as well.
        language = base_language(tgt_lang)
        self._bleu = BLEU(tokenize="char" if language in ("ja", "ko") else None, trg_lang=language)
        self.history: list[Validation] = []

        optimizer = make_optimizer(model.to(accelerator.device).train(), recipe)
        if state := checkpoints.resume():
            model.load_state_dict(state["weights"])
            optimizer.load_state_dict(state["optimizer"])
            if accelerator.scaler and state["scaler"]:
                accelerator.scaler.load_state_dict(state["scaler"])
            self.history = state["history"]
        self._wrapped, self._optimizer = accelerator.prepare(model, optimizer)

    def run(self, batches: TokenBatches, minutes: float | None) -> None:
        """Train until the recipe's last step, or until the time is up."""
        recipe = self._recipe
        done, earlier = (self.history[-1]["step"], self.history[-1]["seconds"]) if self.history else (0, 0.0)
        started, losses, time_left = time.monotonic(), [], 1.0
        hidden = None if self._accelerator.is_main_process else True
        steps = range(done + 1, recipe.steps + 1)
        for step in tqdm(
            steps, initial=done, total=recipe.steps, unit=" steps", file=sys.stderr, disable=hidden
        ):
            with sdpa_kernel(_ATTENTION_BACKENDS):
                losses.append(self._step(step, batches, time_left))
            if minutes is not None:
                time_left = self._agreed(1 - (time.monotonic() - started) / (60 * minutes))
            is_late = time_left <= 0
            if is_late or step % recipe.validate_every == 0 or step == recipe.steps:
                loss, losses = float(self._accelerator.reduce(torch.stack(losses).mean(), "mean")), []
                if not math.isfinite(loss):
                    raise ValueError(f"The loss is {loss} by step {step}. Try a lower learning_rate.")
                bleu = self._validate()
                seconds = earlier + time.monotonic() - started
                self._record(Validation(step=step, seconds=round(seconds, 1), loss=loss, bleu=bleu))
            if is_late:
                break

    def load_best(self) -> tuple[list[int], float]:
        """Load the mean of the best checkpoints, unless the best alone scores higher.

        Gives steps and BLEU.
        """
        self._accelerator.unwrap_model(self._wrapped, keep_fp32_wrapper=False)
        steps, best = (
            best_steps(self.history, self._recipe.average),
            max(done["bleu"] for done in self.history),
        )
        if len(steps) > 1:
            self._model.load_state_dict(self._checkpoints.average(steps))
            if (bleu := self._validate()) >= best:
                return sorted(steps), bleu
        self._model.load_state_dict(self._checkpoints.average(steps[:1]))
        return steps[:1], best

    def _step(self, step: int, batches: TokenBatches, time_left: float) -> torch.Tensor:
        accelerator, recipe = self._accelerator, self._recipe
        assert recipe.learning_rate is not None
        for group in self._optimizer.param_groups:
            group["lr"] = recipe.learning_rate * recipe.rate_share(step, time_left) * group.get("factor", 1)
        processes, rank = accelerator.num_processes, accelerator.process_index
        count = recipe.batches_per_process(processes)
        losses = []
        for turn in range(count):
            number = ((step - 1) * count + turn) * processes + rank
            torch.manual_seed(int(np.random.SeedSequence([recipe.seed, number]).generate_state(1)[0]))
            pairs = Pairs(*(tensor.to(accelerator.device) for tensor in batches[number]))
            with accelerator.no_sync(self._wrapped) if turn < count - 1 else nullcontext():
                loss = self._codec.family.loss(
                    self._wrapped, self._codec.start_id, pairs, recipe.label_smoothing
                )
                accelerator.backward(loss / count)
            losses.append(loss.detach())
        if recipe.clip_norm:
            accelerator.clip_grad_norm_(self._model.parameters(), recipe.clip_norm)
        self._optimizer.step()
        self._optimizer.zero_grad()
        return torch.stack(losses).mean()

    def _validate(self) -> float:
        ours = self._validation[self._accelerator.process_index :: self._accelerator.num_processes]
        options = {"num_beams": 1}
        with sdpa_kernel(_ATTENTION_BACKENDS):
            hypotheses = translate_plainly(
                self._model, self._codec, [p.source for p in ours], default_batch_size(self._model), options
            )
        scored = gather_object([(found.text, p.target) for found, p in zip(hypotheses, ours, strict=True)])
        texts, references = zip(*scored, strict=True)
        return self._bleu.corpus_score(texts, [references]).score

    def _record(self, validation: Validation) -> None:
        self.history.append(validation)
        if self._accelerator.is_main_process:
            scaler = self._accelerator.scaler
            self._checkpoints.save(
                self._model.state_dict(),
                self.history,
                optimizer=self._optimizer.state_dict(),
                scaler=scaler and scaler.state_dict(),
            )
            line = "Step {step}, {seconds:.0f} s: loss {loss:.3f}, validation BLEU {bleu:.2f}"
            tqdm.write(line.format(**validation), file=sys.stderr)
        self._accelerator.wait_for_everyone()

    def _agreed(self, value: float) -> float:
        """The mean of the processes' values, so that all take the same step."""
        return float(self._accelerator.reduce(torch.tensor(value, device=self._accelerator.device), "mean"))
