"""What a store of a million pairs costs beside one of 10,000, with keys computed on demand.

python benchmarks/store_scale.py TEST_PAIRS PAIRS... --folder FOLDER

The stores are made by splicing the pairs, and are kept in FOLDER for the next run.
"""

import argparse
import logging
import multiprocessing
import os
import random
import resource
import shutil
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import psutil
from tabulate import tabulate
from transformers import pipeline

from hf_nar import Datastore, KNNConfig
from hf_nar.formats.files import read_entries
from hf_nar.retrieval import storage
from hf_nar.retrieval.store import Store, read_memories
from hf_nar.text.entries import Entry

LANGUAGES = {"src_lang": "en", "tgt_lang": "de"}
MEMORY = "Peak memory beyond the model's, MB"


def spliced(entries: list[Entry], count: int) -> Iterator[tuple[str, str]]:
    """Pairs that start as one entry and end as another. Every fourth has a word of its own between."""
    rng = random.Random(0)
    for number in range(count):
        first, second = rng.choices(entries, k=2)
        own = [] if number % 4 else [f"w{number}"]
        sides = [(a.split(), b.split()) for a, b in zip(first[1:3], second[1:3], strict=True)]
        source, target = (" ".join(a[: len(a) // 2] + own + b[len(b) // 2 :]) for a, b in sides)
        yield source, target


def build(arguments: argparse.Namespace, size: int, folder: Path) -> None:
    translator = pipeline("translation", model=arguments.model, **LANGUAGES)
    pairs = spliced(read_memories(arguments.pairs, **LANGUAGES), size)
    settings: dict[str, Any] = {"knn_config": KNNConfig("similar"), "output_dir": folder, **LANGUAGES}
    Datastore.build(translator.model, translator.tokenizer, pairs, **settings)


def first_sentence(arguments: argparse.Namespace, folder: Path, sentence: str) -> float:
    """The milliseconds of a whole `hf-nar translate`."""
    command = [sys.executable, "-m", "hf_nar", "translate", "--model", arguments.model]
    clock = (lambda: sum(os.times()[2:4])) if arguments.cpu_time else time.perf_counter
    start = clock()
    subprocess.run([*command, "--memory", folder], input=sentence, text=True, capture_output=True, check=True)
    return 1000 * (clock() - start)


def remove(folder: Path, entry_id: str) -> None:
    Store.load(folder).remove(entry_id, durable=True)


def at_work(arguments: argparse.Namespace, original: Path, tests: list[Entry]) -> dict[str, float]:
    """The median milliseconds of each step of a translator's work, and the memory that it all takes."""
    clock = time.process_time if arguments.cpu_time else time.perf_counter
    times, rng = defaultdict(list), random.Random(0)

    def timed(name: str, step: Callable[[], Any]) -> None:
        start = clock()
        step()
        times[name].append(1000 * (clock() - start))

    other_process = ProcessPoolExecutor(1, multiprocessing.get_context("fork"))
    other_process.submit(int).result()  # forked before torch has threads
    translator = pipeline("translation", model=arguments.model, fast=True, **LANGUAGES)
    logging.disable(logging.WARNING)
    translator(tests[0].source)
    before = psutil.Process().memory_info().rss / 1024
    with other_process, TemporaryDirectory(dir=original.parent) as scratch:
        # A store's files never change, so links to them are a copy.
        folder = shutil.copytree(original, Path(scratch, "store"), copy_function=os.link)
        store = Store.load(folder)
        ids = map(str, rng.sample(range(1, len(store) + 1), 3 * len(tests)))
        for test in tests:
            translate = partial(translator, test.source, memory=store)
            pair = [(f"{test.target} {test.id}", test.source)]  # not a match, so the work stays the same
            timed("A new sentence", translate)
            timed("Its look-up", partial(store.contents.memory.similar, test.source))
            timed("The sentence again", translate)
            timed("An add", partial(store.add, pair))
            timed("The sentence after an add", translate)
            timed("A remove", partial(store.remove, next(ids)))
            timed("The sentence after a remove", translate)
            store.save(folder)
            timed("An add, saved", partial(store.add, pair, durable=True))
            timed("A remove, saved", partial(store.remove, next(ids), durable=True))
            other_process.submit(remove, folder, next(ids)).result()
            timed("The sentence after another process's remove", translate)
    megabytes = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024
    return {f"{name}, ms": statistics.median(some) for name, some in times.items()} | {MEMORY: megabytes}


def in_fresh_process(function: Callable[..., Any], *values: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(function, *values).result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("test", help="English and German pairs, in any form that a memory may have")
    parser.add_argument("pairs", nargs="+", help="more of them, to make the stores from")
    parser.add_argument("--folder", type=Path, required=True)
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--sizes", type=int, nargs=2, default=[10_000, 1_000_000])
    parser.add_argument("--sentences", type=int, default=20)
    parser.add_argument("--starts", type=int, default=2, help="of the whole process, with each store")
    parser.add_argument("--cpu-time", action="store_true", help="for a busy machine; leaves out the disk")
    arguments = parser.parse_args()
    tests = read_entries(arguments.test, **LANGUAGES)[: arguments.sentences]
    folders = [arguments.folder / str(size) for size in arguments.sizes]
    for size, folder in zip(arguments.sizes, folders, strict=True):
        if not storage.is_store(folder):
            in_fresh_process(build, arguments, size, folder)

    starts = [[first_sentence(arguments, f, t.source) for f in folders] for t in tests[: arguments.starts]]
    rows = {"The first sentence, whole process, ms": list(map(statistics.fmean, zip(*starts, strict=True)))}
    small, large = (in_fresh_process(at_work, arguments, folder, tests) for folder in folders)
    rows |= {name: [small[name], large[name]] for name in small}
    rows["On disk, MB"] = [sum(path.stat().st_size for path in f.glob("*.arrow")) / 2**20 for f in folders]
    headers = ["Pairs", *(f"{size:,}" for size in arguments.sizes), "Ratio"]
    table = [[name, *both, both[1] / both[0]] for name, both in rows.items()]
    print(tabulate(table, headers, "github", floatfmt=("", ",.1f", ",.1f", ".2f")))


if __name__ == "__main__":
    main()
