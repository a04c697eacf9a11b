"""Fast mode against CTranslate2 and stock generate(): times, BLEU and peak memory, as in docs/speed.md.

python benchmarks/speed.py CORPORA -o FOLDER [--cmlm FOLDER] [--ctc FOLDER] [--drafter FOLDER]

Each result is saved in FOLDER when it is ready, and the same command goes on from there.
"""

import argparse
import os
import re
import sys
import time
from collections.abc import Callable, Iterator, Sequence
from fnmatch import fnmatch
from functools import partial
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path

import sacrebleu
import torch
from contest import HABITS, hold, translate
from lineup import BATCHED, PEAK_MEMORY, SINGLY, TABLES, Row, System, Table
from peaks import peaks_of
from records import Figures, Translations, code_digest
from speed_report import BLEU, BLEU_OF_FIRST, PEAKS, page, plot
from systems import LANGUAGES, Materials, Setting, load
from timing import rounds_of
from workers import Worker, WorkerError, apart

from hf_nar.formats.files import read_entries

_STEPS = (SINGLY, BATCHED, BLEU, PEAKS)
_BATCHES_SAVED_AT_ONCE = 4


class TableRun:
    """The measurements of one table's chosen rows."""

    def __init__(self, name: str, table: Table, arguments: argparse.Namespace, machine: str) -> None:
        self._name, self._arguments, self._machine = name, arguments, machine
        folder, device = arguments.output, arguments.device
        self._materials = Materials(
            arguments.corpora / table.corpus,
            {role: getattr(arguments, role) for role in ("small", "base", "cmlm", "ctc", "drafter")},
            arguments.store or folder / "store",
            folder / "ctranslate2",
            device,
        )
        self._batch_sizes = arguments.batch_sizes or HABITS[device].batch_sizes
        self._figures = Figures(folder, device, name)
        entries = read_entries(self._materials.corpus / "test.jsonl.gz", **LANGUAGES)
        _, self._sources, self._references, *_ = zip(*entries, strict=True)
        self._rows = [
            row
            for row in table.rows
            if any(fnmatch(row.system.name.lower(), pattern.lower()) for pattern in arguments.rows)
            and self._can_run(row.system)
        ]

    def work_of(self, step: str) -> Iterator[tuple[str, Callable[[], None]]]:
        """The pieces of a step, each with its name. One that fails leaves the others to be done."""
        if step in (SINGLY, BATCHED):
            yield f"{self._name}, {step}", partial(self._time, step)
            return
        for row in self._rows:
            if step == PEAKS or row.has_bleu:
                work = partial(self._weigh if step == PEAKS else self._score, row.system)
                yield f"{self._name}, {step}, {row.system.name}", work

    def _can_run(self, system: System) -> bool:
        has_engine = system.engine != "ctranslate2" or find_spec("ctranslate2") is not None
        return has_engine and self._materials.has(system)

    def _time(self, step: str) -> None:
        arguments, habits = self._arguments, HABITS[self._arguments.device]
        sizes = [1] if step == SINGLY else self._batch_sizes
        most = len(self._sources) - max(*sizes, habits.singles)  # the last ones serve the trials
        is_cheap = step == BATCHED and arguments.device != "cpu"
        count = most if is_cheap else min(arguments.sentences, most)
        known = {} if arguments.redo else self._figures.read().get(step, {})

        def is_done(row: Row) -> bool:
            found = known.get(row.system.name, {})
            has_peers = all(peer.name in found.get("ratios", {}) for peer in filter(self._can_run, row.peers))
            return found.get("sentences") == count and has_peers

        rows = [row for row in self._rows if step in row.timings and not is_done(row)]
        peers = {row.system: list(filter(self._can_run, row.peers)) for row in rows}
        if not (systems := list(dict.fromkeys(one for row in peers for one in (*peers[row], row)))):
            return
        self._prepare(systems)
        results = hold(systems, self._materials, self._sources[:count], self._sources[count:], sizes)
        for system in systems:
            timing, setting = results[system.name]
            ratios = {
                one.name: timing.times_as_fast_as(results[one.name][0]) for one in peers.get(system, ())
            }
            figures = {"milliseconds": timing.milliseconds_a_sentence, "ratios": ratios, "sentences": count}
            figures |= {"bleu": timing.bleu(self._references[:count]), "setting": str(setting)}
            self._figures.add(step, system, figures | self._origin(system, {code_digest()}))

    def _score(self, system: System) -> None:
        saved = Translations(self._arguments.output, system, self._materials)
        if self._arguments.redo and system.engine == "fast":
            saved.clear()
        sources = self._sources[: self._arguments.first]
        if left := sorted(set(sources) - set(saved.by_source), key=lambda text: (len(text), text)):
            self._prepare([system])
            is_cpu, size = self._arguments.device == "cpu", self._batch_sizes[0]
            threads = (1, torch.get_num_threads() if is_cpu else 1) if system.engine == "ctranslate2" else ()
            with Worker(partial(load, system, self._materials)) as worker:
                for texts in rounds_of(left, _BATCHES_SAVED_AT_ONCE * size):
                    written = worker.call(translate, Setting(size, *threads), texts)
                    saved.add(dict(zip(texts, written, strict=True)))
        texts = [saved.by_source[source] for source in sources]
        score = sacrebleu.corpus_bleu(texts, [self._references[: len(texts)]], force=True).score
        measurement = BLEU if sources == self._sources else f"{BLEU_OF_FIRST}{len(sources)}"
        self._figures.add(measurement, system, {"bleu": score} | self._origin(system, saved.codes))

    def _weigh(self, system: System) -> None:
        if self._arguments.redo or system.name not in self._figures.read().get(PEAKS, {}):
            self._prepare([system])
            peaks = peaks_of(system, self._materials, self._sources)
            self._figures.add(PEAKS, system, {"peaks": peaks} | self._origin(system, {code_digest()}))

    def _prepare(self, systems: Sequence[System]) -> None:
        for system in filter(self._materials.lacks_files_for, systems):
            apart(partial(self._materials.make_files_for, system))

    def _origin(self, system: System, codes: set[str]) -> dict[str, object]:
        return {"machine": self._machine, "codes": sorted(codes) if system.engine == "fast" else []}


def describe_machine(device: str | None) -> tuple[str, str]:
    """The device, by default a GPU if there is one, and the hardware and libraries in words."""
    device = device or ("cuda" if torch.cuda.is_available() else "cpu")
    if device == "cuda":
        hardware = torch.cuda.get_device_name()
    else:
        names = re.findall(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text()) or ["a CPU"]
        hardware = f"{names[0]} ({torch.backends.cpu.get_cpu_capability()})"
        hardware += f", cores: {len(os.sched_getaffinity(0))}, torch's threads: {torch.get_num_threads()}"
    libraries = filter(find_spec, ("torch", "transformers", "onnxruntime", "ctranslate2"))
    return device, ", ".join([hardware, *(f"{name} {version(name)}" for name in libraries)])


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("corpora", type=Path, help="has a folder for each, with {test,train}.jsonl.gz")
    parser.add_argument("-o", "--output", type=Path, required=True, help="also gets speed.md and speed.png")
    parser.add_argument("--small", default="google-t5/t5-small")
    parser.add_argument("--base", default="google-t5/t5-base")
    for role in ("cmlm", "ctc", "drafter"):
        parser.add_argument(f"--{role}", help="made from the small model; without it, its rows are left out")
    parser.add_argument("--store", type=Path, help="of debian-it, for the small model (default: build one)")
    parser.add_argument("--steps", nargs="*", choices=_STEPS, default=_STEPS, help="none, to report only")
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=list(TABLES))
    parser.add_argument("--rows", nargs="+", default=["*"], metavar="PATTERN", help="timed with their peers")
    parser.add_argument("--sentences", type=int, default=300, help="how many to time")
    parser.add_argument("--first", type=int, metavar="N", help="BLEU of only the first N, in another column")
    parser.add_argument("--batch-sizes", type=int, nargs="+", help="to choose from; BLEU takes the first")
    parser.add_argument("--redo", action="store_true", help="forget all but the peers' translations")
    parser.add_argument("--device", choices=HABITS, help="default: a GPU if there is one")
    return parser.parse_args()


def main() -> int:
    arguments = parse_arguments()
    arguments.device, machine = apart(partial(describe_machine, arguments.device))
    if find_spec("ctranslate2") is None:
        print(
            "CTranslate2 is not installed (the bench extra has it), so its rows are left out.",
            file=sys.stderr,
        )
    code_digest()  # of the code that was imported, whatever happens to its files meanwhile
    folder, failed = arguments.output, []
    folder.mkdir(parents=True, exist_ok=True)
    for step in arguments.steps:
        tables = {PEAKS: PEAK_MEMORY} if step == PEAKS else {name: TABLES[name] for name in arguments.tables}
        for name, table in tables.items():
            for title, work in TableRun(name, table, arguments, machine).work_of(step):
                start = time.perf_counter()
                try:
                    work()
                except WorkerError as error:
                    failed.append(title)
                    print(error, file=sys.stderr)
                print(f"{title}: {time.perf_counter() - start:.0f} s", file=sys.stderr, flush=True)
                (folder / "speed.md").write_text(page(folder), encoding="utf-8")
    (folder / "speed.md").write_text(report := page(folder), encoding="utf-8")
    print(report, *(f"Failed: {title}" for title in failed), sep="\n", flush=True)
    plot(folder, folder / "speed.png")
    return bool(failed)


if __name__ == "__main__":
    sys.exit(main())
