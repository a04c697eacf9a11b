"""Parallel models against stock generate() and CTranslate2, taking turns in one run.

python benchmarks/speed.py TEST_PAIRS --glat FOLDER --cmlm FOLDER [--shortlist TRAINING_PAIRS] [-o FOLDER]

It uses the GPU if there is one. Tables are printed, and saved, as they are finished.
"""

import argparse
import json
import time
from collections.abc import Sequence
from dataclasses import asdict
from fnmatch import fnmatch
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import torch
from lineup import SYSTEMS, Lineup, peak_megabytes
from products import Products
from speed_report import Row, plot, table
from systems import HAS_CTRANSLATE2
from timing import Translate, interleave, rounds_of

from hf_nar.formats.files import read_entries

_ROUNDS_AT_BATCH_1 = 4


def best_batch_size(lineup: Lineup, name: str, texts: Sequence[str], sizes: Sequence[int]) -> int:
    """From the largest down, for as long as that helps."""
    best, least = sizes[0], float("inf")
    for size in sorted(sizes, reverse=True) if len(sizes) > 1 else []:
        translate = lineup.system(name, size)
        if lineup.device == "cuda":
            translate(texts)
        start = time.perf_counter()
        translate(texts)
        seconds = time.perf_counter() - start
        if seconds >= least:
            break
        best, least = size, seconds
    return best


def share_in_products(translate: Translate, texts: Sequence[str]) -> float:
    """The time of the bare matrix products, as a share of the whole."""
    products = Products(partial(translate, texts))

    def bare(_: Sequence[str]) -> list[str]:
        products.repeat()
        return []

    timings = interleave({"whole": translate, "bare": bare}, [texts] * 2)
    return timings["whole"].times_as_fast_as(timings["bare"]).overall


def measure(
    lineup: Lineup,
    sizes: dict[str, int],
    rounds: list[Sequence[str]],
    references: Sequence[str],
    warm_up: Sequence[str],
) -> list[Row]:
    systems = {name: lineup.system(name, size) for name, size in sizes.items()}
    for name, translate in systems.items():
        # On a GPU, the first batch of each size records a graph.
        translate(warm_up if lineup.device == "cuda" and SYSTEMS[name].is_fast else warm_up[:2])
    timings = interleave(systems, rounds)
    return [
        Row(
            name,
            sizes[name],
            None if lineup.is_untrained(name) else timing.bleu(references),
            timing.milliseconds_a_sentence,
            {peer: timing.times_as_fast_as(timings[peer]) for peer in timings if SYSTEMS[peer].model is None},
        )
        for name, timing in timings.items()
    ]


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("test", help="pairs in any form that a memory may have")
    parser.add_argument("--stock", default="google-t5/t5-small", help="the autoregressive peers' model")
    parser.add_argument("--glat")
    parser.add_argument("--cmlm")
    parser.add_argument(
        "--untrained",
        action="store_true",
        help="time fresh conversions of the stock model, at the references' lengths",
    )
    parser.add_argument("--src", default="en")
    parser.add_argument("--tgt", default="de")
    parser.add_argument("--shortlist", help="pairs whose target tokens are all that int8 and fast consider")
    parser.add_argument("--only", nargs="+", default=["*"], metavar="PATTERN", help="such as 'GLAT*'")
    parser.add_argument("--singly", type=int, default=64, help="how many sentences to time at batch 1")
    parser.add_argument("--limit", type=int, help="how many to time in batches (default: all)")
    parser.add_argument("--batch-sizes", type=int, nargs="+", help="to choose each system's best from")
    parser.add_argument("--ctranslate2-threads", type=int, help="fewer can be faster (default: torch's)")
    parser.add_argument("--no-memory", action="store_true", help="do not measure peak memory")
    parser.add_argument(
        "--device", choices=["cpu", "cuda"], default="cuda" if torch.cuda.is_available() else "cpu"
    )
    parser.add_argument("-o", "--output", type=Path, help="a folder for speed.json, speed.md and speed.png")
    return parser.parse_args()


def main() -> None:
    arguments = parse_arguments()
    on_cpu = arguments.device == "cpu"
    entries = list(read_entries(arguments.test, arguments.src, arguments.tgt))
    sources, references = [entry.source for entry in entries], [entry.target for entry in entries]
    names = [
        name
        for name, system in SYSTEMS.items()
        if any(fnmatch(name, pattern) for pattern in arguments.only)
        and (system.model is None or arguments.untrained or getattr(arguments, system.model))
        and (HAS_CTRANSLATE2 or not system.is_ctranslate2)
    ]
    if not names:
        raise SystemExit(f"No system is left to time. They are: {'; '.join(SYSTEMS)}.")
    hardware = f"{torch.get_num_threads()} CPU threads" if on_cpu else torch.cuda.get_device_name()
    heading = f"{hardware}, torch {torch.__version__}."
    if not HAS_CTRANSLATE2:
        heading += " CTranslate2 is not installed (the bench extra has it), so its rows are missing."
    if arguments.untrained:
        heading += " The parallel models are untrained, and are given the references' lengths."
    print(heading, flush=True)
    tables: dict[str, list[Row]] = {}

    def report(*titles: str) -> None:
        print(*(table(title, tables[title]) for title in titles), sep="", flush=True)
        if arguments.output:
            arguments.output.mkdir(parents=True, exist_ok=True)
            results: dict[str, Any] = {title: list(map(asdict, rows)) for title, rows in tables.items()}
            (arguments.output / "speed.json").write_text(json.dumps({"setting": heading, "tables": results}))
            (arguments.output / "speed.md").write_text(
                heading + "\n" + "".join(map(table, tables, tables.values()))
            )

    with TemporaryDirectory() as scratch:
        lineup = Lineup(arguments, Path(scratch))
        if singly := sources[: arguments.singly]:
            rounds = rounds_of(singly, -(-len(singly) // _ROUNDS_AT_BATCH_1))
            rows = measure(lineup, dict.fromkeys(names, 1), rounds, references[: len(singly)], sources[-128:])
            for row in rows:
                if on_cpu and not SYSTEMS[row.system].is_ctranslate2:
                    share = share_in_products(lineup.system(row.system, 1), singly[:3])
                    row.product_milliseconds = share * row.milliseconds
            tables[title := f"Batch 1, {len(singly)} sentences"] = rows
            report(title)

        if together := sources[: arguments.limit]:
            sizes = arguments.batch_sizes or ([8, 32, 128] if on_cpu else [128, 512])
            rounds = rounds_of(together, max(sizes))
            best = {name: best_batch_size(lineup, name, rounds[0], sizes) for name in names}
            rows = measure(lineup, best, rounds, references[: len(together)], together)
            tables[title := f"Best batch, {len(together)} sentences"] = rows
            report(title)

        if not arguments.no_memory:
            for row in (row for rows in tables.values() for row in rows):
                texts = sources[: row.batch_size]
                row.peak_megabytes = peak_megabytes(arguments, Path(scratch), row.system, texts)
            report(*tables)
    if arguments.output and tables:
        plot(tables, hardware, arguments.output / "speed.png")


if __name__ == "__main__":
    main()
