"""The speed benchmark's tables and its plot, from the figures that a folder holds."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from lineup import BATCHED, BOTH, PEAK_MEMORY, SINGLY, STOCK_BEAM, TABLES, Table
from peaks import BATCH_SIZE
from records import Figures, code_digest
from tabulate import tabulate
from timing import Spread

BLEU, BLEU_OF_FIRST, PEAKS = "bleu", "BLEU, first ", "peak-memory"
_DEVICES = {"cpu": "CPU", "cuda": "GPU"}

Known = Mapping[str, Mapping[str, Any]]  # by measurement, and then by system


def page(folder: Path) -> str:
    sections = []
    for device, label in _DEVICES.items():
        found = {name: Figures(folder, device, name).read() for name in (*TABLES, PEAKS)}
        results = [one for known in found.values() for step in BOTH for one in known.get(step, {}).values()]
        sections += [f"{label}: {machine}." for machine in sorted({one["machine"] for one in results})]
        for name, known in found.items():
            if known:
                table = TABLES.get(name, PEAK_MEMORY)
                lines = list(_peak_lines(known) if name == PEAKS else _speed_lines(table, known))
                sections += [f"{table.title}, `{table.corpus}`, {label}{_counts(known)}", _markdown(lines)]
                sections += _outdated(known)
    return "\n\n".join(sections) + "\n"


def plot(folder: Path, path: Path) -> None:
    """Each of our rows against each of its peers, with the range over the turns."""
    from matplotlib.figure import Figure
    from matplotlib.ticker import NullFormatter

    bars = {label: list(_bars(folder, device)) for device, label in _DEVICES.items()}
    if not (bars := {label: some for label, some in bars.items() if some}):
        return
    names = list(dict.fromkeys(name for some in bars.values() for name, _, _ in some))
    figure = Figure(figsize=(6.5 + 4 * len(bars), 1.3 + 0.36 * len(names)), layout="constrained")
    panels = figure.subplots(1, len(bars), sharey=True, squeeze=False)[0]
    for axes, (label, some) in zip(panels, bars.items(), strict=True):
        for step, legend, shift, colour in zip(
            BOTH, ("Batch 1", "Each one's best batch"), (-0.2, 0.2), ("#0072b2", "#e69f00"), strict=True
        ):
            own = [(names.index(name) + shift, ratio) for name, timing, ratio in some if timing == step]
            places, ratios = [place for place, _ in own], [ratio for _, ratio in own]
            axes.barh(places, [one.overall - 1 for one in ratios], 0.38, 1, color=colour, label=legend)
            axes.hlines(places, [one.least for one in ratios], [one.most for one in ratios], "black", lw=0.6)
            for place, one in own:
                axes.text(max(one.most, 1), place, f" {one.overall:.2f}", fontsize=7, va="center")
        axes.axvline(1, color="black", linewidth=0.8)
        axes.set(title=label, xlabel="Times as fast as the peer")
        axes.set_xscale("log", base=2)
        axes.xaxis.set_major_formatter("{x:g}")
        axes.xaxis.set_minor_formatter(NullFormatter())
        axes.use_sticky_edges = False
        axes.margins(x=0.12)
        axes.grid(axis="x", alpha=0.25)
    panels[0].set_yticks(range(len(names)), names, fontsize=8)
    panels[0].set_ylim(len(names) - 0.5, -0.5)
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside lower right", ncols=2, fontsize=8)
    figure.savefig(path, dpi=110)


def _bars(folder: Path, device: str) -> Iterator[tuple[str, str, Spread]]:
    for name, table in TABLES.items():
        known, on_cpu = (Figures(folder, one, name).read() for one in (device, "cpu"))
        scores = on_cpu.get(BLEU, {})

        def with_bleu(system: str, scores: Mapping[str, Any] = scores) -> str:
            return f"{system} ({scores[system]['bleu']:.1f} BLEU)" if system in scores else system

        for row in table.rows:
            for step in BOTH:
                for peer, ratio in known.get(step, {}).get(row.system.name, {}).get("ratios", {}).items():
                    where = f"{table.corpus}{', t5-base' * (row.system.model == 'base')}"
                    yield (
                        f"{where}: {with_bleu(row.system.name)}\nagainst {with_bleu(peer)}",
                        step,
                        Spread(*ratio),
                    )


def _speed_lines(table: Table, known: Known) -> Iterator[dict[str, str]]:
    for row in table.rows:
        whole, singly, batched = (known.get(step, {}).get(row.system.name, {}) for step in (BLEU, *BOTH))
        parts = {key: known[key].get(row.system.name, {}) for key in known if key.startswith(BLEU_OF_FIRST)}
        if not (whole or singly or batched or any(parts.values())):
            continue
        own = {
            "System": row.system.name,
            "BLEU": _cell(whole, "bleu", ".2f"),
            **{key: _cell(part, "bleu", ".2f") for key, part in parts.items()},
            "Timed BLEU": _cell(singly or batched, "bleu", ".1f"),
            "ms at batch 1": _milliseconds(singly) + singly.get("setting", "").removeprefix("1"),
            "Best batch": batched.get("setting", ""),
            "ms there": _milliseconds(batched),
        }
        for peer in [one.name for one in row.peers] or [""]:
            ratios = [one.get("ratios", {}).get(peer) for one in (singly, batched)]
            at_1, at_best = (str(Spread(*ratio)) if ratio else "" for ratio in ratios)
            yield own | {"Against": peer, "Times as fast at batch 1": at_1, "At the best batch": at_best}
            own = dict.fromkeys(own, "")


def _peak_lines(known: Known) -> Iterator[dict[str, str]]:
    stock = known[PEAKS].get(STOCK_BEAM.name, {}).get("peaks", {}).get("")
    for row in PEAK_MEMORY.rows:
        for occasion, peaks in known[PEAKS].get(row.system.name, {}).get("peaks", {}).items():
            line = {"System": row.system.name, "Engine": occasion}
            for key, heading in (("singly", "batch 1"), ("batched", f"batch {BATCH_SIZE}")):
                line[f"Process, {heading}"] = _megabytes(peaks[key], stock and stock[key])
                line[f"Beyond imports, {heading}"] = _megabytes(
                    peaks[key] - peaks["imports"], stock and stock[key] - stock["imports"]
                )
            yield line | {"On the GPU": _megabytes(peaks.get("gpu"), stock and stock.get("gpu"))}


def _counts(known: Known) -> str:
    said = [
        f"{' or '.join(map(str, counts))} sentences timed {how}"
        for step, how in ((SINGLY, "at batch 1"), (BATCHED, "in batches"))
        if (counts := sorted({one["sentences"] for one in known.get(step, {}).values()}))
    ]
    return f" ({', '.join(said)}):" if said else ":"


def _outdated(known: Known) -> list[str]:
    names = [
        f"{name} ({step})"
        for step, systems in known.items()
        for name, figures in systems.items()
        if set(figures["codes"]) - {code_digest()}
    ]
    return [f"Measured with other code than this, so use --redo: {'; '.join(names)}."] if names else []


def _markdown(lines: list[dict[str, str]]) -> str:
    columns = {heading: [line[heading] for line in lines] for heading in lines[0]}
    filled = {heading: cells for heading, cells in columns.items() if any(cells)}
    return tabulate(filled, "keys", "github", disable_numparse=True)


def _cell(figures: Mapping[str, Any], key: str, form: str) -> str:
    return format(figures[key], form) if figures else ""


def _milliseconds(figures: Mapping[str, Any]) -> str:
    is_large = figures.get("milliseconds", 0) >= 99.95
    return _cell(figures, "milliseconds", ".0f" if is_large else "#.3g")


def _megabytes(own: float | None, stock: float | None) -> str:
    return "" if own is None else f"{own:.0f} MB" + (f" ({own / stock:.2f})" if stock else "")
