"""From saved translations to the cells of a table."""

from collections.abc import Sequence

from hf_nar.evaluation.scores import Score, compare, make_bleu

from .study import Row

NOT_RUN = "not run"


def bleu_scores(
    rows: Sequence[Row | None], references: Sequence[str], key: str = "texts"
) -> list[Score | None]:
    """Each is tested against the first. A row that was not run has no score."""
    systems = [row[key] for row in rows if row]
    if not rows[0]:
        return [None] * len(rows)
    scores = iter(compare(make_bleu(""), systems, references[: len(systems[0])])[0])
    return [next(scores) if row else None for row in rows]


def p_value(p: float) -> str:
    return "≤0.001" if p <= 0.001 else f"{p:.3f}" if p < 0.1 else f"{p:.2f}"


def cell(score: Score | None) -> str:
    if score is None:
        return NOT_RUN
    return f"{score.score:.2f}" + ("" if score.p is None else f" ({p_value(score.p)})")
