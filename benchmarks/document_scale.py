"""Processor time and memory of a job in each document format, at two sizes, with a stand-in for the model.

python benchmarks/document_scale.py [--segments 5000] [FORMAT ...]
"""

import argparse
import gc
import io
import multiprocessing
import resource
import time
import zipfile
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from statistics import fmean
from tempfile import TemporaryDirectory
from typing import Any

from hf_nar.evaluation.report import table
from hf_nar.formats.registry import FORMATS
from hf_nar.pipeline.job import Worker, run_job
from hf_nar.pipeline.journal import Journal, Source
from hf_nar.pipeline.plan import Opener
from hf_nar.pipeline.translation import Translation

GROWTH = 10
ROUNDS = 2
WARM_UP = 1  # segments
WORD = "http://schemas.openxmlformats.org/wordprocessingml/2006/main"
# The start of a file, each of its entries, and its end. KEY, TEXT and TIME are replaced.
TEMPLATES = {
    "xliff": (
        '<xliff version="1.2"><file source-language="en"><body>\n',
        '<trans-unit id="KEY"><source><g id="1">See</g> TEXT</source></trans-unit>\n',
        "</body></file></xliff>",
    ),
    "po": (
        'msgid ""\nmsgstr "Content-Type: text/plain; charset=UTF-8\\n"\n',
        '\nmsgid "TEXT"\nmsgstr ""\n',
        "",
    ),
    "json": ("{\n", '  "KEY": "TEXT {{name}}",\n', '  "end": 0\n}'),
    "arb": ('{"@@locale": "en"', ',\n  "KEY": "TEXT {name}",\n  "@KEY": {}', "}"),
    "yaml": ("en:\n", "  KEY: TEXT %{name}\n", ""),
    "android": ("<resources>\n", '  <string name="KEY"><b>See</b> TEXT</string>\n', "</resources>"),
    "strings": ("", '/* A comment. */\n"KEY" = "TEXT %@";\n\n', ""),
    "properties": ("", "KEY=TEXT {0}\n", ""),
    "fluent": ("", "KEY = TEXT { $name }\n", ""),
    "markdown": ("", "**See** TEXT\n\n", ""),
    "html": ("<html><body>\n", "<p><b>See</b> TEXT</p>\n", "</body></html>"),
    "srt": ("", "1\nTIME,000 --> TIME,900\nTEXT\n\n", ""),
    "vtt": ("WEBVTT\n\n", "TIME.000 --> TIME.900\nTEXT\n\n", ""),
    "docx": (
        f'<w:document xmlns:w="{WORD}"><w:body>',
        "<w:p><w:r><w:t>TEXT</w:t></w:r></w:p>",
        "</w:body></w:document>",
    ),
    "text": ("", "TEXT\n", ""),
}


def content(name: str, count: int) -> bytes:
    start, entry, end = TEMPLATES[name]
    entries = (
        entry.replace("KEY", f"key{number}")
        .replace("TEXT", f"This is sentence {number} of a long file.")
        .replace("TIME", time.strftime("%H:%M:%S", time.gmtime(number)))
        for number in range(count)
    )
    text = start + "".join(entries) + end
    return word_package(text) if name == "docx" else text.encode()


def word_package(document: str) -> bytes:
    kind = "application/vnd.openxmlformats-officedocument.wordprocessingml.document.main+xml"
    types = (
        '<Types xmlns="http://schemas.openxmlformats.org/package/2006/content-types">'
        f'<Override PartName="/word/document.xml" ContentType="{kind}"/></Types>'
    )
    with zipfile.ZipFile(data := io.BytesIO(), "w") as package:
        package.writestr("[Content_Types].xml", types)
        package.writestr("word/document.xml", document)
    return data.getvalue()


def stand_in(sources: list[Source]) -> list[Translation]:
    return [Translation(source.text.replace("sentence", "Satz")) for source in sources]


def translate(path: Path) -> int:
    """The whole job, journal and output included. Gives the number of segments."""
    output = path.with_stem("output")
    files = [Opener(("en", "de")).open(path, output)]
    (finished,) = run_job(files, lambda _: Worker(stand_in, ""), Journal.of_job([path], output, False))
    return len(finished.sources)


def write_input(path: Path, name: str, count: int) -> None:
    path.write_bytes(content(name, count))


def measure(path: Path, count: int, warm_up: Path) -> tuple[float, float]:
    """Seconds, and megabytes of peak resident memory, beyond those of start-up."""
    translate(warm_up)  # imports the parser
    gc.collect()
    before, start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss, time.process_time()
    if translate(path) != count:
        raise SystemExit(f"{path.name} does not have {count} segments.")
    return time.process_time() - start, (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - before) / 1e3


def in_own_process(function: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("fork")) as process:
        return process.submit(function, *arguments).result()


def mean_figures(name: str, sizes: tuple[int, int]) -> list[list[float]]:
    """Small and large runs take turns and equally long, so that a busy machine slows both alike."""
    suffix = next(row.suffixes[0] for row in FORMATS if row.name == name)
    small, large = sizes
    runs: dict[int, list[tuple[float, float]]] = {small: [], large: []}
    with TemporaryDirectory() as folder:
        paths = {count: Path(folder, f"{count}{suffix}") for count in (WARM_UP, *sizes)}
        for count, path in paths.items():
            in_own_process(write_input, path, name, count)
        for count in ([small] * (GROWTH // 2) + [large] + [small] * (GROWTH // 2)) * ROUNDS:
            runs[count].append(in_own_process(measure, paths[count], count, paths[WARM_UP]))
    return [[fmean(figures) for figures in zip(*runs[count], strict=True)] for count in sizes]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("formats", nargs="*", default=[row.name for row in FORMATS if row.open_document])
    parser.add_argument("--segments", type=int, default=5000)
    arguments = parser.parse_args()
    sizes, rows = (arguments.segments, GROWTH * arguments.segments), []
    for name in arguments.formats:
        results = mean_figures(name, sizes)
        cells = ((f"{a:.2f}", f"{b:.2f}", f"{b / a:.1f}" if a else "") for a, b in zip(*results, strict=True))
        rows.append([name, *(cell for three in cells for cell in three)])
    headings = [heading for unit in ("s", "MB") for heading in (*(f"{n:,}: {unit}" for n in sizes), "Ratio")]
    print(table(["Format", *headings], rows))


if __name__ == "__main__":
    main()
