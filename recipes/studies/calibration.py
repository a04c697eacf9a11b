"""Fitting the constants of the calibrated vote, and the trials that choose the default among them."""

import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory
from unittest.mock import patch

import torch
from transformers import PreTrainedModel

from hf_nar import KNNConfig
from hf_nar.evaluation.forcing import Forced, force_store
from hf_nar.evaluation.systems import run_bare
from hf_nar.evaluation.tuning import variant
from hf_nar.families.codec import Codec
from hf_nar.modeling.family import KEY_PASSES
from hf_nar.retrieval.calibration import CALIBRATIONS, Calibration
from hf_nar.retrieval.config import resolve
from hf_nar.retrieval.store import Store

from .study import LANGUAGES, Study, load

NGRAMS = (1, 2, 3)
STOCK_CORPORA = ("debian-it", "emea")
PARALLEL_CORPORA = ("multi30k", "tatoeba")  # a new domain for the shipped models, and their own
# Each is n and the strength of the beam update.
STOCK_ROWS = {
    "n=1": (1, 0.0),
    "n=2, no update": (2, 0.0),
    "n=2, update at 0.2": (2, 0.2),
    "n=3, update at 0.2": (3, 0.2),
}
TEST_ROWS = {"n=1": 1, "n=2, update": 2}
_BATCH_SIZE = 170 if torch.cuda.is_available() else 12
_PARALLEL_BIAS = 1.0  # over the likeliest: BLEU wants a stronger vote than the likelihood does
_FAR, _UNLIKELY = 1e12, -1e3  # infinities have no gradient


def fit(samples: Sequence[Forced], ngram: int) -> tuple[Calibration, float]:
    """The constants under which the references are likeliest, and their loss. Each sample counts alike."""
    settings, values = resolve(KNNConfig(), ngram), torch.tensor([1.0, 3.0, 3.0, 0.3], requires_grad=True)
    finite = [
        replace(
            one,
            neighbours=one.neighbours._replace(distances=one.neighbours.distances.clamp(max=_FAR)),
            neighbour_log_probs=one.neighbour_log_probs.clamp(min=_UNLIKELY),
        )
        for one in samples
    ]

    def loss() -> torch.Tensor:
        values.grad, trial = None, Calibration(*values)  # type: ignore[arg-type]
        means = [replace(one, calibration=trial).mixed_log_probs(settings).mean() for one in finite]
        (total := -torch.stack(means).mean()).backward()
        return total.detach()

    with torch.enable_grad():
        torch.optim.LBFGS([values], max_iter=40, line_search_fn="strong_wolfe").step(loss)
        return Calibration(*(round(value, 2) for value in values.tolist())), float(loss())


def stock(study: Study, job: str) -> None:
    """Each n with constants of its own, on the validation pairs. n = 1 keeps the package's."""
    model, codec = load(study.stock_model)
    done = study.rows(job)
    with _fitted(study, job, model, codec, STOCK_CORPORA, None) as fitted:
        for name, (n, update) in STOCK_ROWS.items():
            calibration, stores = fitted[n]
            calibration = CALIBRATIONS[None][0] if n == 1 else calibration._replace(update=update)
            for corpus, store in stores.items():
                if f"{corpus}: {name}" not in done:
                    config, sources = (
                        KNNConfig(beam_update=bool(update)),
                        study.sides(corpus, "validation")[0],
                    )
                    with patch.dict(CALIBRATIONS, {None: [calibration]}):
                        output = run_bare(model, codec, sources, _BATCH_SIZE, store, config)
                    study.save(job, f"{corpus}: {name}", texts=output.texts, seconds=output.seconds)


def stock_test(study: Study, job: str) -> None:
    """n = 1 against n = 2 with the update, each as the package has it, on the test pairs."""
    model, codec = load(study.stock_model)
    for corpus in STOCK_CORPORA:
        single, sources = _store(study, model, codec, corpus, "test", None), study.sides(corpus, "test")[0]
        with TemporaryDirectory() as scratch:
            for name, n in TEST_ROWS.items():
                output = run_bare(model, codec, sources, _BATCH_SIZE, variant(single, n, Path(scratch)))
                study.save(job, f"{corpus}: {name}", texts=output.texts, seconds=output.seconds)


def parallel(study: Study, job: str) -> None:
    """The shipped GLAT with each kind of key and its own constants, on the validation pairs."""
    (model, codec), done = load(study.shipped_glat), study.rows(job)

    def translate(corpus: str, name: str, store: Store | None) -> None:
        if f"{corpus}: {name}" not in done:
            output = run_bare(model, codec, study.sides(corpus, "validation")[0], _BATCH_SIZE, store)
            study.save(job, f"{corpus}: {name}", texts=output.texts, seconds=output.seconds)

    for corpus in PARALLEL_CORPORA:
        translate(corpus, "none", None)
    for key_pass in KEY_PASSES:
        if f"{PARALLEL_CORPORA[-1]}: {key_pass}, n={NGRAMS[-1]}" in done:
            continue
        with _fitted(study, job, model, codec, PARALLEL_CORPORA, key_pass) as fitted:
            for n, (calibration, stores) in fitted.items():
                with patch.dict(CALIBRATIONS, {key_pass: [calibration]}):
                    for corpus, store in stores.items():
                        translate(corpus, f"{key_pass}, n={n}", store)


@contextmanager
def _fitted(
    study: Study, job: str, model: PreTrainedModel, codec: Codec, corpora: Sequence[str], key_pass: str | None
) -> Iterator[dict[int, tuple[Calibration, dict[str, Store]]]]:
    """For each n, its constants and each corpus's store."""
    started, fitted = time.perf_counter(), {}
    with TemporaryDirectory() as scratch:
        stores, samples = {}, {}
        for corpus in corpora:
            single = _store(study, model, codec, corpus, "validation", key_pass)
            stores[corpus] = [variant(single, n, Path(scratch)) for n in NGRAMS]
            samples[corpus] = force_store(
                model, study.pairs(corpus, "validation"), stores[corpus], KNNConfig()
            )
        for place, n in enumerate(NGRAMS):
            calibration, loss = fit([found[place] for found in samples.values()], n)
            if key_pass:
                calibration = calibration._replace(bias=round(calibration.bias + _PARALLEL_BIAS, 2))
            fitted[n] = calibration, {corpus: stores[corpus][place] for corpus in corpora}
            seconds = time.perf_counter() - started
            study.save(job, f"fit: {key_pass}, n={n}", constants=calibration[:4], loss=loss, seconds=seconds)
        yield fitted


def _store(
    study: Study, model: PreTrainedModel, codec: Codec, corpus: str, split: str, key_pass: str | None
) -> Store:
    """A store that a later run finds among the results."""
    folder = study.results / "stores" / f"{Path(model.name_or_path).name}-{corpus}-{split}-{key_pass}"
    pairs = [(entry.source, entry.target) for entry in study.memory(corpus, [split])]
    return Store.build(model, codec.tokenizer, pairs, **LANGUAGES, key_pass=key_pass, output_dir=folder)
