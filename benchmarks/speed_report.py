"""The speed benchmark's tables and its plot."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tabulate import tabulate
from timing import Spread

_COLOURS = {"Stock": "#777777", "CTranslate2": "#d55e00", "GLAT": "#0072b2", "MR-P": "#009e73"}
_MARKERS = {"lengths": "P", "pruned": "X", "fast": "*", "beam": "s"}


@dataclass
class Row:
    system: str
    batch_size: int
    bleu: float | None  # an untrained model has none
    milliseconds: float  # a sentence
    speedups: dict[str, Spread]  # over each peer
    product_milliseconds: float | None = None
    peak_megabytes: float | None = None


def table(title: str, rows: Sequence[Row]) -> str:
    peers = [peer for peer in rows[0].speedups if peer.startswith("CTranslate2")] or list(rows[0].speedups)
    columns: dict[str, list[object]] = {
        "System": [row.system for row in rows],
        "Batch": [row.batch_size for row in rows],
        "BLEU": ["" if row.bleu is None else f"{row.bleu:.1f}" for row in rows],
        "ms a sentence": [_figure(row.milliseconds) for row in rows],
        "Bare products, ms": [_figure(row.product_milliseconds) for row in rows],
        **{f"Times as fast as {peer}": [str(row.speedups[peer]) for row in rows] for peer in peers},
        "Peak MB": [_figure(row.peak_megabytes) for row in rows],
    }
    filled = {name: cells for name, cells in columns.items() if any(cells)}
    return f"\n{title}\n\n{tabulate(filled, 'keys', 'github', disable_numparse=True)}\n"


def plot(tables: Mapping[str, Sequence[Row]], hardware: str, path: Path) -> None:
    """BLEU against time or, for untrained models, time alone."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import LogLocator, NullFormatter

    figure = Figure(figsize=(5.5 * len(tables), 3.8), layout="constrained")
    panels = figure.subplots(1, len(tables), squeeze=False)[0]
    for axes, (title, rows) in zip(panels, tables.items(), strict=True):
        (_draw_times if any(row.bleu is None for row in rows) else _draw_bleu)(axes, rows)
        axes.set(title=f"{title}, {hardware}", xlabel="Milliseconds a sentence", xscale="log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.margins(0.15)
        axes.grid(alpha=0.25)
    figure.savefig(path, dpi=110)


def _draw_bleu(axes: Any, rows: Sequence[Row]) -> None:
    axes.set_ylabel("BLEU")
    for row in rows:
        axes.scatter(row.milliseconds, row.bleu, label=row.system, **_style(row))
    axes.legend(fontsize=7, loc="lower right")


def _draw_times(axes: Any, rows: Sequence[Row]) -> None:
    for row in sorted(rows, key=lambda row: -row.milliseconds):
        axes.scatter(row.milliseconds, row.system, **_style(row))
        place = {"xytext": (0, 7), "textcoords": "offset points", "ha": "center"}
        axes.annotate(_figure(row.milliseconds), (row.milliseconds, row.system), fontsize=8, **place)


def _style(row: Row) -> dict[str, Any]:
    marker = next((marker for word, marker in _MARKERS.items() if word in row.system), "o")
    return {"color": _COLOURS[row.system.split()[0].rstrip(",")], "marker": marker, "s": 55}


def _figure(value: float | None) -> str:
    return "" if value is None else f"{value:.0f}" if value >= 100 else f"{value:#.3g}".rstrip(".")
