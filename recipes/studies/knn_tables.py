"""Our kNN figures beside those of "N-Gram Nearest Neighbor Machine Translation"."""

from collections.abc import Sequence
from itertools import islice
from pathlib import Path

from transformers import AutoTokenizer

from hf_nar.evaluation.metrics import ContrastiveAccuracy, Repeats
from hf_nar.evaluation.report import draw_lines, plotting, table
from hf_nar.evaluation.scores import sign_test

from . import autoregressive, two_pass
from .cells import NOT_RUN, bleu_scores, cell, p_value
from .study import CORPORA, KNN_CORPORA, TUNED_CORPORA, Row, Study

_TOKEN_LEVEL = "n=1, no update"
_SIX_ROWS = [f"{kind}, {passes}" for passes in ("one pass", "two passes") for kind in ("none", "n=1", "n=2")]


def paper_rows(study: Study) -> str:
    names = [f"{name}, {u}" for name, (_, updates) in autoregressive.PAPER_ROWS.items() for u in updates]
    return _by_corpus(study, ["paper"], ["none", *names], _TOKEN_LEVEL, "test")


def readings(study: Study) -> str:
    names = [f"{name}, {u}" for name, (_, updates) in autoregressive.OTHER_READINGS.items() for u in updates]
    return _by_corpus(
        study, ["paper", "readings"], [_TOKEN_LEVEL, "n=2, update", *names], _TOKEN_LEVEL, "test"
    )


def word_senses(study: Study) -> str:
    correct = {}
    for name, row in study.rows("word-senses").items():
        scores = iter(row["scores"])
        grouped = [list(islice(scores, count)) for count in row["counts"]]
        correct[name] = ContrastiveAccuracy().compute(predictions=grouped)["correct"]
    lines = [
        [
            name,
            f"{sum(ours) / len(ours):.2%}",
            *("" if name == other else p_value(sign_test(ours, correct[other])) for other in ("none", "n=1")),
        ]
        for name, ours in correct.items()
    ]
    return table([f"{len(correct['none']):,} items", "Accuracy", "p against none", "p against n=1"], lines)


def parallel(study: Study, setting: str) -> str:
    rows = study.rows(f"two-pass-{setting}")
    names = [*_SIX_ROWS, *(name for name in two_pass.READINGS if name not in _SIX_ROWS)]
    found = [rows.get(name) for name in names]
    test = bleu_scores(found, study.sides("multi30k", "test")[1])
    validation = bleu_scores(found, study.sides("multi30k", "validation")[1], "validation_texts")
    split = AutoTokenizer.from_pretrained(two_pass.model_name(study, setting)).tokenize
    lines: list[list[str]] = []
    for name, row, tested, validated in zip(names, found, test, validation, strict=True):
        if row and tested and validated and test[0]:
            tokens = list(map(split, row["texts"]))
            ratio = Repeats().compute(predictions=tokens, references=tokens)["repetition_ratio"]
            hits = [sum(column) for column in zip(*row.get("hits", ()), strict=True)]
            gain = f"{tested.score - test[0].score:+.2f}" if lines else ""
            accuracy = f"{hits[0] / hits[1]:.1%}" if hits else ""
            lines.append([name, f"{validated.score:.2f}", cell(tested), gain, accuracy, f"{ratio:.2%}"])
    return table(["Memory", "Validation", "Test (p)", "Gain", "Top-8 accuracy", "Repetition ratio"], lines)


def parallel_contrasts(study: Study) -> str:
    """The paper's claims, each as one difference."""
    claims = {
        "n=2 over n=1, one pass": ("n=1, one pass", "n=2, one pass"),
        "n=2 over n=1, two passes": ("n=1, two passes", "n=2, two passes"),
        "Two passes over one, n=1": ("n=1, one pass", "n=1, two passes"),
        "Two passes over one, n=2": ("n=2, one pass", "n=2, two passes"),
    }
    settings, references = (
        [study.rows(f"two-pass-{s}") for s in _settings_run(study)],
        study.sides("multi30k", "test")[1],
    )

    def difference(rows: dict[str, Row], names: tuple[str, str]) -> str:
        old, new = bleu_scores([rows.get(name) for name in names], references)
        return f"{new.score - old.score:+.2f} ({p_value(new.p or 1)})" if old and new else NOT_RUN

    lines = [[claim, *(difference(rows, names) for rows in settings)] for claim, names in claims.items()]
    return table(["Test BLEU (p)", *map(str.capitalize, _settings_run(study))], lines)


def fine_tuning(study: Study) -> str:
    labels = [
        "Memory, defaults",
        "No memory",
        "Memory, tuned",
        "Fine-tuned for as long as the keys took",
        "Fine-tuned for as long as keys and tuning took",
    ]
    columns = []
    for corpus in TUNED_CORPORA:
        plain, tuned = study.rows(f"defaults-{corpus}"), study.rows(f"tuned-{corpus}")
        if tuned.get("trials", {}).get("kept") and "default" in plain:
            tuned["tuned"] = plain["default"] | {"set_up": tuned["trials"]["seconds"]}
        rows = [plain.get("default"), plain.get("none"), tuned.get("tuned")]
        rows += [tuned.get("fine-tuned"), tuned.get("fine-tuned longer")]
        columns.append([cell(score) for score in bleu_scores(rows, study.sides(corpus, "test")[1])])
        columns.append([_set_up(row or {}) for row in rows])
    headings = [heading for corpus in TUNED_CORPORA for heading in (f"`{corpus}`", "Set-up")]
    return table(["Test BLEU (p)", *headings], [list(line) for line in zip(labels, *columns, strict=True)])


def defaults(study: Study) -> str:
    return _by_corpus(study, ["defaults"], ["none", "default"], "none", "test", CORPORA)


def plot(study: Study, folder: Path) -> None:
    references = study.sides("multi30k", "test")[1]
    settings = _settings_run(study)
    with plotting(folder / "ngram-size.png", panels=len(settings)) as panels:
        for axes, setting in zip(panels, settings, strict=True):
            rows, lines = study.rows(f"two-pass-{setting}"), {}
            for passes in ("one pass", "two passes"):
                kinds = ["none", *(f"n={n}" for n in (1, 2, 3, 4))]
                scores = bleu_scores([rows.get(f"{kind}, {passes}") for kind in kinds], references)
                lines[passes] = {kind: s.score for kind, s in zip(kinds, scores, strict=True) if s}
            draw_lines(axes, lines, f"memory ({setting})", "test BLEU")


def _by_corpus(
    study: Study,
    jobs: Sequence[str],
    names: Sequence[str],
    baseline: str,
    split: str,
    corpora: Sequence[str] = KNN_CORPORA,
) -> str:
    """One column for each corpus that has results, and the mean of their differences from the baseline."""
    corpora, columns = [corpus for corpus in corpora if study.rows(f"{jobs[-1]}-{corpus}")], []
    for corpus in corpora:
        rows = {name: row for job in jobs for name, row in study.rows(f"{job}-{corpus}").items()}
        order = [baseline, *(name for name in names if name != baseline)]
        scores = bleu_scores([rows.get(name) for name in order], study.sides(corpus, split)[1])
        columns.append(dict(zip(order, scores, strict=True)))
    lines = []
    for name in names:
        gains = [new.score - old.score for c in columns if (new := c[name]) and (old := c[baseline])]
        mean = f"{sum(gains) / len(gains):+.2f}" if len(gains) == len(columns) and name != baseline else ""
        lines.append([name, *(cell(column[name]) for column in columns), mean])
    return table([f"{split.capitalize()} BLEU (p)", *(f"`{c}`" for c in corpora), "Mean difference"], lines)


def _settings_run(study: Study) -> list[str]:
    return [setting for setting in two_pass.SETTINGS if study.rows(f"two-pass-{setting}")]


def _set_up(row: Row) -> str:
    steps = f", {row['steps']} steps" if "steps" in row else ""
    return f"{row['set_up']:.0f} s{steps}" if "set_up" in row else ""
