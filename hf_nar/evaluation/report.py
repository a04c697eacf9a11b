"""A comparison as tables and plots."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from tabulate import tabulate

# Each table's columns: a measure, its heading and its format. A column that no system has is left out.
_TABLES = {
    "Quality and speed": (
        ("bleu", "BLEU", ".2f"),
        ("bleu_p", "p", ".3f"),
        ("chrf", "chrF", ".2f"),
        ("chrf_p", "p", ".3f"),
        ("mode", "mode", ""),
        ("milliseconds", "ms a sentence", ".1f"),
        ("mean_passes", "passes", ".2f"),
        ("flagged", "flagged", ".1%"),
        ("warned", "warned", ".1%"),
    ),
    "Terms": (
        ("term_success", "success", ".1%"),
        ("terms", "in the sources", ","),
        ("forbidden_terms", "forbidden", ","),
    ),
    "Fluency": (
        ("repeats", "repeats a sentence", ".2f"),
        ("repeats_short", "in short", ".2f"),
        ("repeats_long", "in long", ".2f"),
        ("repetition_ratio", "repetition ratio", ".2%"),
        ("perplexity", "perplexity", ".1f"),
        ("mean_perplexity", "mean of sentences", ".1f"),
    ),
    "Retrieval": (
        ("retrieval_accuracy", "top-8 accuracy", ".1%"),
        ("entries", "entries", ","),
        ("keys", "keys saved", ","),
        ("key_bytes", "bytes of keys", ","),
        ("index_bytes", "bytes of index", ","),
    ),
    "Word senses": (
        ("contrastive_accuracy", "accuracy", ".2%"),
        ("contrastive_p", "p", ".3f"),
        ("contrastive_items", "items", ","),
    ),
}
_GROUPINGS = {"bleu_by_match": "best match", "bleu_by_length": "source length"}


def table(headings: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    """A Markdown table, with the first column to the left and the others to the right."""
    cells = [[cell.replace("|", "\\|") for cell in row] for row in (headings, *rows)]
    alignment = ["left"] + ["right"] * (len(headings) - 1)
    return tabulate(cells[1:], cells[0], "pipe", disable_numparse=True, colalign=alignment)


def tables(report: Mapping[str, Any]) -> str:
    systems, sections = report["systems"], []
    for title, columns in _TABLES.items():
        columns = tuple(
            c for c in columns if any(result.get(c[0]) is not None for result in systems.values())
        )
        rows = [
            [
                name,
                *("" if result.get(key) is None else format(result[key], form) for key, _, form in columns),
            ]
            for name, result in systems.items()
        ]
        if rows := [row for row in rows if any(row[1:])]:
            sections.append(table([title, *(heading for _, heading, _ in columns)], rows))
    for key, grouping in _GROUPINGS.items():
        if grouped := _having(systems, key):
            first = next(iter(grouped.values()))
            rows = [
                [name, *(f"{g['bleu']:.2f}" for g in groups.values())] for name, groups in grouped.items()
            ]
            counts = ["sentences", *(str(group["sentences"]) for group in first.values())]
            sections.append(table([f"BLEU by {grouping}", *first], [counts, *rows]))
    notes = [f"{name}: {signature}" for name, signature in report.get("signatures", {}).items()]
    if sum("bleu" in result or "contrastive_p" in result for result in systems.values()) > 1:
        notes.append("Each p is for the difference from the first row.")
    return "\n\n".join(filter(None, [*sections, "\n".join(notes)]))


def save_plots(report: Mapping[str, Any], folder: Path) -> None:
    systems = report["systems"]
    for key, grouping in _GROUPINGS.items():
        if grouped := _having(systems, key):
            lines = {name: {g: row["bleu"] for g, row in groups.items()} for name, groups in grouped.items()}
            with plotting(folder / f"{key.replace('_', '-')}.png") as (axes,):
                draw_lines(axes, lines, grouping, "BLEU")
    if times := _having(systems, "milliseconds"):
        with plotting(folder / "bleu-against-time.png") as (axes,):
            points = {name: {time: systems[name]["bleu"]} for name, time in times.items()}
            draw_lines(axes, points, "ms a sentence", "BLEU")
            axes.set_xlim(left=0)


@contextmanager
def plotting(path: Path, panels: int = 1) -> Iterator[list[Any]]:
    """Axes side by side, saved at the end. It needs no display and changes no global setting."""
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    with rc_context({"text.parse_math": False}):  # a $ in a system's name is text
        figure = Figure((2.4 + 4 * panels, 3.8), layout="constrained")
        yield list(figure.subplots(1, panels, squeeze=False)[0])
        figure.savefig(path, dpi=90)


def draw_lines(axes: Any, lines: Mapping[str, Mapping[Any, float]], x_label: str, y_label: str) -> None:
    drawn = [axes.plot(list(line), list(line.values()), marker="o")[0] for line in lines.values()]
    axes.legend(drawn, list(lines), fontsize="small")
    axes.set(xlabel=x_label, ylabel=y_label)
    axes.grid(alpha=0.3)


def _having(systems: Mapping[str, Mapping[str, Any]], key: str) -> dict[str, Any]:
    return {name: result[key] for name, result in systems.items() if key in result}
