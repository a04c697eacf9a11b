"""Time and memory to load a TMX of PAIRS, and one of ten times as many, up to the first look-up.

python benchmarks/memory_loading.py PAIRS
"""

import argparse
import multiprocessing
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from xml.sax.saxutils import escape

from transformers import pipeline

from hf_nar.formats.files import read_entries
from hf_nar.text.entries import Entry


def write_tmx(path: Path, entries: list[Entry], count: int) -> None:
    with path.open("w", encoding="utf-8") as file:
        file.write('<tmx version="1.4"><header/><body>\n')
        for number in range(count):
            _, *sides = entries[number % len(entries)]
            # A word of its own makes each copy a new entry, and grows the vocabulary faster than real text.
            source, target = (
                escape("".join(filter(str.isprintable, side))) + f" w{number}" for side in sides
            )
            file.write(
                f'<tu changedate="20240101T000000Z"><tuv xml:lang="en"><seg>{source}</seg></tuv>'
                f'<tuv xml:lang="de"><seg>{target}</seg></tuv></tu>\n'
            )
        file.write("</body></tmx>\n")


def load(path: Path, model: str) -> tuple[float, float]:
    """Seconds, and the growth of the peak resident size in MB."""
    translator = pipeline("translation", model=model, src_lang="en", tgt_lang="de")
    translator("Zebras")
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.perf_counter()
    translator("Zebras", memory=path)
    return time.perf_counter() - start, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1024


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pairs", help="English and German pairs, in any form that a memory may have")
    parser.add_argument("--model", default="google-t5/t5-small")
    arguments = parser.parse_args()
    entries, times = read_entries(arguments.pairs, "en", "de"), []
    with TemporaryDirectory() as folder:
        for count in (33_000, 330_000):
            path = Path(folder, f"{count}.tmx")
            write_tmx(path, entries, count)
            with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh_process:
                seconds, megabytes = fresh_process.submit(load, path, arguments.model).result()
            times.append(seconds)
            print(f"{count:,} pairs: {seconds:.1f} s ({seconds / times[0]:.1f} x), +{megabytes:.0f} MB")


if __name__ == "__main__":
    main()
