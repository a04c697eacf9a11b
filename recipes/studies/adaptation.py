"""The pipeline with a stock model: its defaults, `memory tune`, and fine-tuning."""

import json
import time
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from transformers import PreTrainedModel

from hf_nar.cli.main import main as hf_nar
from hf_nar.evaluation.systems import Output, run_pipeline
from hf_nar.evaluation.tuning import tune, variant
from hf_nar.families.codec import Codec
from hf_nar.pipeline.setup import Setup

from .study import LANGUAGES, Study, load, stock_store

# A batch waits for its longest translation, and a CPU pays for every row of it meanwhile.
_BATCH_SIZE = 170 if torch.cuda.is_available() else 12
_FINE_TUNING = (
    "steps=100000",  # the time limit ends it
    "validate_every=100000",
    "schedule=inverse_sqrt",
    "average=1",
)
# A CPU has time for few large batches, and none for the pretrained output layer to flatten itself.
_ON_GPU = ("batch_tokens=4096", "learning_rate=1e-3", "warmup_steps=20")
_ON_CPU = ("batch_tokens=512", "learning_rate=5e-4", "warmup_steps=5", "label_smoothing=0")
_FINE_TUNING_CHECKS = 4  # validation pairs: only the last checkpoint is wanted


def defaults(study: Study, job: str, corpus: str) -> None:
    """No memory, and the default memory."""
    model, codec = load(study.stock_model)
    sources, _ = study.sides(corpus, "test")
    study.save(job, "none", **_translate(model, codec, sources)._asdict())
    store, seconds = stock_store(study, corpus)
    study.save(job, "default", **_translate(model, codec, sources, memory=store)._asdict(), set_up=seconds)


def tuned(study: Study, job: str, corpus: str) -> None:
    """`memory tune`, and fine-tuning for as long as the keys took, and as the keys and the tuning took."""
    model, codec = load(study.stock_model)
    store, for_keys = stock_store(study, corpus)
    started = time.perf_counter()
    validation = study.entries(corpus, "validation")
    choice, trials = tune(model, codec.tokenizer, store, validation, batch_size=_BATCH_SIZE)
    seconds = for_keys + time.perf_counter() - started
    tried = [(str(trial.choice), trial.bleu, trial.p) for trial in trials]
    study.save(
        job, "trials", choice=str(choice), tried=tried, kept=choice == trials[0].choice, seconds=seconds
    )
    if choice != trials[0].choice:
        with TemporaryDirectory() as scratch:
            options = {
                "memory": variant(store, choice.ngram, Path(scratch)),
                "knn_config": choice.config,
            }
            output = _translate(model, codec, study.sides(corpus, "test")[0], **options)
        study.save(job, "tuned", **output._asdict(), set_up=seconds)
    _fine_tune(study, job, corpus, {"fine-tuned": for_keys, "fine-tuned longer": seconds})


def _fine_tune(study: Study, job: str, corpus: str, totals: dict[str, float]) -> None:
    """One run on the memory, which stops for a row after each of these totals of seconds."""
    with TemporaryDirectory() as scratch:
        memory, checks, folder = (Path(scratch, name) for name in ("memory.jsonl", "checks.jsonl", "model"))
        _write_pairs(memory, study.pairs(corpus, "train"))
        _write_pairs(checks, study.pairs(corpus, "validation")[:_FINE_TUNING_CHECKS])
        arguments = [memory, "--validation", checks, "--model", study.stock_model, "-o", folder]
        arguments += ["--src", "en", "--tgt", "de"]
        settings = _FINE_TUNING + (_ON_GPU if torch.cuda.is_available() else _ON_CPU)
        arguments += [f"--set={setting}" for setting in settings]
        for name, (spent, total) in zip(totals, pairwise([0.0, *totals.values()]), strict=True):
            if hf_nar(["train", *map(str, arguments), "--minutes", str((total - spent) / 60)]):
                raise RuntimeError("Fine-tuning failed.")
            model, codec = load(folder)
            # The run saved whichever stop did better on the few checks.
            last = torch.load(folder / "checkpoints" / "last.pt", model.device)
            model.load_state_dict(last["weights"])
            output = _translate(model, codec, study.sides(corpus, "test")[0])
            study.save(job, name, **output._asdict(), set_up=total, steps=last["history"][-1]["step"])


def _write_pairs(path: Path, pairs: list[tuple[str, str]]) -> None:
    path.write_text("".join(json.dumps(pair) + "\n" for pair in pairs))


def _translate(
    model: PreTrainedModel, codec: Codec, sources: list[str], memory: Any = None, **options: Any
) -> Output:
    setup = Setup.of(model, codec.tokenizer, **LANGUAGES, memory=memory)
    return run_pipeline(setup, sources, **{"batch_size": _BATCH_SIZE} | options)
