"""Our MaskRepeat-Predict figures beside those of Cheng and Zhang (2022), on WMT14 with transformer-base."""

from collections.abc import Iterator
from itertools import product
from pathlib import Path
from statistics import fmean

from transformers import AutoModelForCausalLM, AutoTokenizer

from hf_nar.evaluation.metrics import BleuByLength, MeanPasses, Perplexity, Repeats
from hf_nar.evaluation.report import draw_lines, plotting, table
from hf_nar.evaluation.scores import sign_test

from .cells import bleu_scores, cell, p_value
from .mask_repeat import LATE_STOP_MODELS, MODELS, PASSES, model_name, sides
from .study import Study

_NAMES = {
    "shipped": "CMLM, tatoeba",
    "tiny": "CMLM, tiny",
    "cmlm": "CMLM",
    "disco": "DisCo",
    "ccan": "CCAN",
    "cmlm-de-en": "CMLM, de-en",
}
# At each of PASSES, from the paper's Table 9: M-P, MR-P, and the passes that MR-P used.
_PAPER = {
    "cmlm": ((23.97, 25.99, 26.58, 27.26), (25.10, 26.43, 26.78, 27.42), (2, 2.91, 3.66, 5.97)),
    "disco": ((23.02, 25.31, 25.83, 27.06), (24.41, 25.48, 25.96, 27.11), (2, 2.92, 3.71, 6.58)),
    "ccan": ((23.80, 25.88, 26.50, 27.30), (24.86, 26.26, 26.89, 27.47), (2, 2.90, 3.67, 5.97)),
    "cmlm-de-en": ((28.62, 30.15, 30.62, 31.07), (29.41, 30.46, 30.73, 31.34), (2, 2.87, 3.55, 5.22)),
}
_PAPER["shipped"] = _PAPER["cmlm"]
_PAPER_VARIANTS = {  # Tables 6 and 10
    "MR-P": _PAPER["cmlm"][1],
    "MR-P-W": (25.08, 26.30, 26.78, 27.29),
    "MR-P-A": (25.10, 26.42, 26.70, 27.28),
    "MR-P-F": (25.10, 26.24, 26.73, 27.29),
    "MR-P+RD": (25.34, 26.62, 26.84, 27.41),
    "M-P+RD": (24.53, 26.29, 26.77, 27.30),
}
_PAPER_EASY_FIRST = {"E-F": 27.35, "MR-E-F": 27.51}
_PAPER_REPEATS = {  # Tables 1 and 7: short, long, all
    "M-P": ((0.72, 4.33, 2.36), (0.35, 1.84, 1.03), (0.23, 1.11, 0.63), (0.06, 0.27, 0.15)),
    "MR-P": ((0.35, 1.45, 0.85), (0.19, 0.91, 0.52), (0.11, 0.44, 0.26), (0.03, 0.11, 0.07)),
}
_PAPER_PERPLEXITY = {"References": 166.3, "M-P": 407.7, "MR-P": 322.2}
_JUDGE = "openai-community/gpt2"


def mask_repeat(study: Study) -> str:
    def lines() -> Iterator[list[str]]:
        for model in MODELS:
            rows, (_, references) = study.rows(f"mask-repeat-{model}"), sides(study, model)
            for passes, theirs, their_repeat, their_passes in zip(PASSES, *_PAPER[model], strict=True):
                pair = [rows.get(f"{name} {passes}") for name in ("M-P", "MR-P")]
                plain, repeat = bleu_scores(pair, references)
                if plain and repeat and pair[1]:
                    used = MeanPasses().compute(predictions=pair[1]["passes"])["mean_passes"]
                    ours = [cell(plain), cell(repeat), f"{repeat.score - plain.score:+.2f}"]
                    paper = f"{their_repeat - theirs:+.2f}"
                    yield [_NAMES[model], str(passes), *ours, paper, f"{used:.2f}", f"{their_passes:.2f}"]

    headings = ["Model", "Passes", "M-P", "MR-P (p)", "Gain", "Paper's", "Passes used", "Paper's"]
    return table(headings, list(lines()))


def late_stop(study: Study) -> str:
    lines = []
    for model, passes in product(LATE_STOP_MODELS, PASSES):
        rows = study.rows(f"late-stop-{model}")
        old, new = (rows.get(f"{name} {passes}") for name in ("M-P", "MR-P-L"))
        plain, late = bleu_scores([old, new], sides(study, model)[1])
        if old and new and plain and late:
            pad_id = AutoTokenizer.from_pretrained(model_name(study, model)).pad_token_id
            before, after = (
                Repeats().compute(predictions=row["tokens"], references=row["tokens"], pad_token_id=pad_id)
                for row in (old, new)
            )
            p = p_value(sign_test(before["counts"], after["counts"]))
            scores = [cell(plain), cell(late), f"{late.score - plain.score:+.2f}"]
            counts = [f"{before['repeats']:.2f}", f"{after['repeats']:.2f} ({p})"]
            lines.append([_NAMES[model], str(passes), *scores, *counts, f"{fmean(new['passes']):.2f}"])
    headings = ["Model", "Passes", "M-P", "MR-P-L (p)", "Gain", "Repeats: M-P", "MR-P-L (p)", "Passes used"]
    return table(headings, lines)


def variants(study: Study) -> str:
    model = _studied(study, "cmlm")
    rows, (_, references) = study.rows(f"mask-repeat-{model}"), sides(study, model)
    columns = [
        [
            cell(score)
            for score in bleu_scores([rows.get(f"{n} {passes}") for n in _PAPER_VARIANTS], references)
        ]
        for passes in PASSES
    ]
    lines = [
        [name, *ours, " / ".join(f"{bleu:.2f}" for bleu in theirs)]
        for (name, theirs), *ours in zip(_PAPER_VARIANTS.items(), *columns, strict=True)
    ]
    return table([_NAMES[model], *(f"{passes} passes" for passes in PASSES), "Paper's"], lines)


def easy_first(study: Study) -> str:
    rows = [study.rows("mask-repeat-disco")[f"{name} 10"] for name in _PAPER_EASY_FIRST]
    scores = bleu_scores(rows, sides(study, "disco")[1])
    lines = [
        [name, cell(score), f"{theirs:.2f}", f"{sum(row['passes']) / len(row['passes']):.2f}"]
        for (name, theirs), score, row in zip(_PAPER_EASY_FIRST.items(), scores, rows, strict=True)
    ]
    return table(["DisCo", "BLEU (p)", "Paper's", "Passes used"], lines)


def repeats(study: Study) -> str:
    model = _studied(study, "cmlm-de-en")
    rows, lines = study.rows(f"mask-repeat-{model}"), []
    split = AutoTokenizer.from_pretrained(model_name(study, model)).tokenize
    references = list(map(split, sides(study, model)[1]))
    for place, passes in enumerate(PASSES):
        if f"MR-P {passes}" not in rows:
            continue
        line, counts = [str(passes)], []
        for name, theirs in _PAPER_REPEATS.items():
            tokens = list(map(split, rows[f"{name} {passes}"]["texts"]))
            found = Repeats().compute(predictions=tokens, references=references[: len(tokens)])
            ours = [found[key] for key in ("repeats_short", "repeats_long", "repeats")]
            line += [
                " / ".join("-" if v is None else f"{v:.2f}" for v in part) for part in (ours, theirs[place])
            ]
            counts.append(found["counts"])
        lines.append([*line, p_value(sign_test(*counts))])
    return table(["Passes", "M-P: short / long / all", "Paper's", "MR-P", "Paper's", "p"], lines)


def perplexity(study: Study) -> str:
    rows, model = study.rows("mask-repeat-cmlm-de-en"), AutoModelForCausalLM.from_pretrained(_JUDGE)
    texts = {name: rows[f"{name} 10"]["texts"] for name in ("M-P", "MR-P")}
    texts["References"] = sides(study, "cmlm-de-en")[1][: len(texts["M-P"])]
    found = {name: Perplexity().compute(predictions=texts[name], model=model) for name in _PAPER_PERPLEXITY}
    p = sign_test(*([value or 0.0 for value in found[name]["perplexities"]] for name in ("M-P", "MR-P")))
    lines = [
        [
            name,
            *(f"{found[name][key]:.1f}" for key in ("perplexity", "mean_perplexity")),
            p_value(p) if name == "MR-P" else "",
            str(theirs),
        ]
        for name, theirs in _PAPER_PERPLEXITY.items()
    ]
    return table(["GPT-2 perplexity", "Of all tokens", "Mean of sentences", "p", "Paper's"], lines)


def plot(study: Study, folder: Path) -> None:
    model = _studied(study, "cmlm")
    rows, (sources, references) = study.rows(f"mask-repeat-{model}"), sides(study, model)
    edges = (6, 8, 10, 12) if model == "shipped" else (10, 13, 16, 20)
    by_length, gains = {}, {}
    for name in ("M-P", "MR-P"):
        texts = rows[f"{name} 2"]["texts"]
        given = {"references": references[: len(texts)], "sources": sources[: len(texts)]}
        groups = BleuByLength().compute(predictions=texts, **given, edges=edges)["bleu_by_length"]
        by_length[name] = {f"{g}\n({found['sentences']})": found["bleu"] for g, found in groups.items()}
    pairs = [bleu_scores([rows.get(f"M-P {n}"), rows.get(f"MR-P {n}")], references) for n in PASSES]
    gains["ours"] = [second.score - first.score for first, second in pairs if first and second]
    gains["the paper's"] = [second - first for first, second in zip(*_PAPER["cmlm"][:2], strict=True)]
    with plotting(folder / "mask-repeat.png", panels=2) as (left, right):
        lines = {name: dict(zip(map(str, PASSES), values, strict=False)) for name, values in gains.items()}
        draw_lines(left, lines, "passes", "BLEU gain of MR-P over M-P")
        draw_lines(right, by_length, "source length (sentences)", "BLEU at 2 passes")


def _studied(study: Study, preferred: str) -> str:
    """Another CMLM stands in for one that has no results."""
    return next((model for model in (preferred, "cmlm") if study.rows(f"mask-repeat-{model}")), "shipped")
