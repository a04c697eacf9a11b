"""The pipeline with a stock model: its defaults, their rivals, `memory tune`, and fine-tuning."""

import json
import time
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from transformers import PreTrainedModel, pipeline

from hf_nar import KNNConfig
from hf_nar.cli.main import main as hf_nar
from hf_nar.evaluation.systems import Output, run_pipeline
from hf_nar.evaluation.tuning import tune, variant
from hf_nar.retrieval.codec import Codec

from .study import LANGUAGES, Study, load

_BATCH_SIZE = 170
_BATCH_SIZE_FOR_ALL_KEYS = 100  # each beam has a distance to every key
_FINE_TUNING = (
    "steps=100000",  # the time limit ends it
    "validate_every=100000",
    "schedule=inverse_sqrt",
    "warmup_steps=20",
    "learning_rate=1e-3",
    "batch_tokens=4096",
    "average=1",
)
# Each is n and what differs from the defaults.
RIVALS: dict[str, tuple[int, dict[str, Any]]] = {
    "n=1, no update": (1, {"beam_update": False}),
    "n=2, update": (2, {"beam_update": True}),
    "n=2, no update": (2, {"beam_update": False}),
    "n=1, update": (1, {"beam_update": True}),
    "n=3, update": (3, {"beam_update": True}),
    "n=3, no update": (3, {"beam_update": False}),
    "n=1, no update, scope all": (1, {"beam_update": False, "scope": "all"}),
}


def defaults(study: Study, job: str, corpus: str, fine_tune: bool) -> None:
    """No memory, the default memory, and fine-tuning for as long as the keys took."""
    model, codec = load(study.stock_model)
    sources, _ = study.sides(corpus, "test")
    study.save(job, "none", **_translate(model, codec, sources)._asdict())
    started = time.perf_counter()
    store = study.store(model, codec, corpus)
    seconds = time.perf_counter() - started
    study.save(job, "default", **_translate(model, codec, sources, memory=store)._asdict(), set_up=seconds)
    if fine_tune:
        _fine_tune(study, job, corpus, seconds)


def rivals(study: Study, job: str, corpus: str) -> None:
    """The calibrated vote with each n, update and scope, on the validation pairs. It sets the default."""
    model, codec = load(study.stock_model)
    sources, _ = study.sides(corpus, "validation")
    store, done = study.store(model, codec, corpus), study.rows(job)
    with TemporaryDirectory() as scratch:
        stores = {1: store}
        for name, (n, settings) in RIVALS.items():
            if name in done:
                continue
            if n not in stores:
                stores[n] = variant(store, n, Path(scratch))
            options = {"batch_size": _BATCH_SIZE_FOR_ALL_KEYS} if "scope" in settings else {}
            config = KNNConfig(**settings)
            output = _translate(model, codec, sources, memory=stores[n], knn_config=config, **options)
            study.save(job, name, **output._asdict())


def tuned(study: Study, job: str, corpus: str) -> None:
    """`memory tune`, and fine-tuning for as long as the keys and the tuning took."""
    model, codec = load(study.stock_model)
    started = time.perf_counter()
    store = study.store(model, codec, corpus)
    validation = study.entries(corpus, "validation")
    choice, trials = tune(model, codec.tokenizer, store, validation, batch_size=_BATCH_SIZE)
    seconds = time.perf_counter() - started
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
    _fine_tune(study, job, corpus, seconds)


def _fine_tune(study: Study, job: str, corpus: str, seconds: float) -> None:
    with TemporaryDirectory() as folder:
        arguments = [study.path(corpus, "train"), "--validation", study.path(corpus, "validation")]
        arguments += ["--model", study.stock_model, "--src", "en", "--tgt", "de", "-o", folder]
        arguments += [f"--set={setting}" for setting in _FINE_TUNING]
        if hf_nar(["train", *map(str, arguments), "--minutes", str(seconds / 60)]):
            raise RuntimeError("Fine-tuning failed.")
        steps = json.loads(Path(folder, "training.json").read_text())["history"][-1]["step"]
        output = _translate(*load(folder), study.sides(corpus, "test")[0])
    study.save(job, "fine-tuned", **output._asdict(), set_up=seconds, steps=steps)


def _translate(model: PreTrainedModel, codec: Codec, sources: list[str], **options: Any) -> Output:
    translator = pipeline(
        "translation", model=model, tokenizer=codec.tokenizer, device=model.device, batch_size=_BATCH_SIZE
    )
    return run_pipeline(translator, sources, **LANGUAGES, **options)
