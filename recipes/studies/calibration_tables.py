"""The tables of the calibrated vote's trials, and of the defaults that came of them."""

from collections.abc import Sequence

from hf_nar.evaluation.report import table
from hf_nar.modeling.family import KEY_PASSES

from .calibration import NGRAMS, PARALLEL_CORPORA, STOCK_CORPORA, STOCK_ROWS, TEST_ROWS
from .cells import bleu_scores, cell
from .study import Study


def stock(study: Study) -> str:
    return _table(study, "calibration-stock", list(STOCK_ROWS), STOCK_CORPORA, "validation")


def stock_test(study: Study) -> str:
    return _table(study, "calibration-test", list(TEST_ROWS), STOCK_CORPORA, "test")


def key_passes(study: Study) -> str:
    names = ["none", *(f"{key_pass}, n={n}" for key_pass in KEY_PASSES for n in NGRAMS)]
    return _table(study, "calibration-glat", names, PARALLEL_CORPORA, "validation")


def parallel_defaults(study: Study) -> str:
    rows, lines = study.rows("parallel-defaults"), []
    for corpus, baseline in (("multi30k", "none"), ("tatoeba", "none"), ("tatoeba", "none, two passes")):
        pair = [rows.get(f"{corpus}: {name}") for name in (baseline, "default")]
        old, new = bleu_scores(pair, study.sides(corpus, "test")[1])
        if old and new:
            passes = "2" if "two" in baseline else "1"
            lines.append([f"`{corpus}`", passes, cell(old), cell(new), f"{new.score - old.score:+.2f}"])
    return table(["Memory and test", "Passes without it", "BLEU without it", "With it (p)", "Gain"], lines)


def _table(study: Study, job: str, names: Sequence[str], corpora: Sequence[str], split: str) -> str:
    """Each row against the first, on each corpus and on average."""
    rows, lines = study.rows(job), []
    columns = [
        bleu_scores([rows.get(f"{corpus}: {name}") for name in names], study.sides(corpus, split)[1])
        for corpus in corpora
    ]
    for place, name in enumerate(names):
        gains = [new.score - old.score for one in columns if (new := one[place]) and (old := one[0])]
        mean = f"{sum(gains) / len(gains):+.2f}" if place and len(gains) == len(columns) else ""
        lines.append([name, *(cell(column[place]) for column in columns), mean])
    return table([f"{split.capitalize()} BLEU (p)", *(f"`{c}`" for c in corpora), "Mean difference"], lines)
