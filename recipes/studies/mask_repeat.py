"""MaskRepeat-Predict against Mask-Predict, and the paper's ablations."""

from collections.abc import Iterator
from itertools import groupby, product
from typing import Any

import torch

from hf_nar.evaluation.systems import run_bare

from .study import Study, load

PASSES = (2, 3, 4, 10)
MODELS = ("cmlm", "disco", "ccan", "cmlm-de-en", "shipped")
LATE_STOP_MODELS = ("shipped", "tiny")
# Whatever the checkpoint prefers, these are the paper's settings.
_PAPER: dict[str, Any] = {
    "length_beam_size": 5,
    "mask_repeat_variant": None,
    "ranking": "tokens",
    "length_reward": 0,
    "remove_duplicates": False,
}
_LATE_STOP_ROWS: dict[str, dict[str, Any]] = {
    "M-P": {"decoding": "mask_predict"},
    "MR-P-L": {"decoding": "mask_repeat_predict", "mask_repeat_variant": "L"},
}
_DECODINGS = {"M-P": "mask_predict", "MR-P": "mask_repeat_predict"}
_BATCH_SIZE = 250 if torch.cuda.is_available() else 25


def languages(model: str) -> tuple[str, str]:
    return ("de", "en") if model.endswith("de-en") else ("en", "de")


def model_name(study: Study, model: str) -> str:
    return study.shipped_cmlm if model == "shipped" else str(study.models / f"multi30k-{model}")


def sides(study: Study, model: str) -> tuple[list[str], list[str]]:
    return study.sides("tatoeba" if model == "shipped" else "multi30k", "test", *languages(model))


def decodings(study: Study, job: str, family: str) -> None:
    model, codec = load(model_name(study, family), *languages(family))
    sources, _ = sides(study, family)
    done = study.rows(job)
    for name, options in (row for row in _rows(family) if row[0] not in done):
        texts, seconds, passes, tokens, _ = run_bare(model, codec, sources, _BATCH_SIZE, **(_PAPER | options))
        # As in the paper, even the runs that the source has are collapsed.
        collapsed = [codec.decode_target([token for token, _ in groupby(row)]) for row in tokens or ()]
        study.save(job, name.replace(" ", "+RD "), texts=collapsed)
        study.save(job, name, texts=texts, seconds=seconds, passes=passes)


def late_stop(study: Study, job: str, family: str) -> None:
    """Variant L, which the shipped CMLM and the recipes save, against Mask-Predict."""
    (model, codec), (sources, _), done = (
        load(model_name(study, family)),
        sides(study, family),
        study.rows(job),
    )
    for passes, (name, options) in product(PASSES, _LATE_STOP_ROWS.items()):
        if f"{name} {passes}" not in done:
            output = run_bare(model, codec, sources, _BATCH_SIZE, **(_PAPER | options), num_iterations=passes)
            study.save(job, f"{name} {passes}", **output._asdict())


def _rows(family: str) -> Iterator[tuple[str, dict[str, Any]]]:
    """The main comparison first."""
    main = {
        (name, passes): {"decoding": decoding, "num_iterations": passes}
        for passes in PASSES
        for name, decoding in _DECODINGS.items()
    }
    for (name, passes), options in main.items():
        yield f"{name} {passes}", options
    for (name, passes), options in main.items() if family in ("cmlm", "shipped") else ():
        for letter in "WAF" if name == "MR-P" else "":
            yield f"MR-P-{letter} {passes}", options | {"mask_repeat_variant": letter}
    if family == "disco":
        yield "E-F 10", {"decoding": "easy_first", "num_iterations": 10}
        yield "MR-E-F 10", {"decoding": "mask_repeat_easy_first", "num_iterations": 10}
