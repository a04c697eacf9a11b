"""What a memory costs, as a ratio to the same work without one. Runs alternate, so drift hits both.

python benchmarks/memory_speed.py TEST_PAIRS MEMORY_FILE STORE
"""

import argparse
import logging
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial

from transformers import pipeline

from hf_nar import Datastore, KNNLogitsProcessor
from hf_nar.retrieval.codec import Codec
from hf_nar.text.files import read_entries


def compare(runs: dict[str, Callable[[], object]], repeats: int) -> None:
    """The first run is the peer."""
    seconds: dict[str, list[float]] = {name: [] for name in runs}
    for _ in range(repeats):
        for name, run in runs.items():
            start = time.perf_counter()
            run()
            seconds[name].append(time.perf_counter() - start)
            print(f"  {name}: {seconds[name][-1]:.1f} s", file=sys.stderr)
    peer, *others = runs
    for name in others:
        ratios = [ours / theirs for ours, theirs in zip(seconds[name], seconds[peer], strict=True)]
        ratio = f"{statistics.median(ratios):.2f} ({min(ratios):.2f} to {max(ratios):.2f})"
        print(
            f"{name}: {ratio} x {peer}, {statistics.median(seconds[peer]):.1f} s",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("test", help="pairs in any form that a memory may have")
    parser.add_argument("memory_file")
    parser.add_argument("store", help="built from the memory file")
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--warm-only", action="store_true", help="skip the whole-process comparison")
    arguments = parser.parse_args()
    logging.getLogger("hf_nar").setLevel(logging.ERROR)
    store = Datastore.from_pretrained(arguments.store)
    sources = [entry.source for entry in read_entries(arguments.test, store.src_lang, store.tgt_lang)]

    def whole_process(*options: str) -> None:
        command = [sys.executable, "-m", "hf_nar", "translate", "--model", arguments.model, *options]
        languages = ["--src", store.src_lang, "--tgt", store.tgt_lang]
        subprocess.run([*command, *languages], input=sources[0].encode(), capture_output=True, check=True)

    cold = partial(whole_process, "--memory", arguments.memory_file)
    if not arguments.warm_only:
        commands: dict[str, Callable[[], object]] = {
            "no memory": whole_process,
            "one sentence from the raw file": cold,
            "the same with --fast": partial(cold, "--fast"),
        }
        compare(commands, arguments.repeats)

    translator = pipeline("translation", model=arguments.model, memory=store)
    model, codec = (
        translator.model,
        Codec(translator.model, translator.tokenizer, store.src_lang, store.tgt_lang),
    )
    translator(sources[-4:])  # the first call indexes the memory's text

    def generate(texts: list[str], batch_size: int, **options: object) -> None:
        ordered = sorted(
            (codec.prefix + text for text in texts), key=lambda text: -len(codec.tokenizer.tokenize(text))
        )
        for start in range(0, len(ordered), batch_size):
            inputs = codec.tokenizer(ordered[start : start + batch_size], padding=True, return_tensors="pt")
            model.generate(**inputs.to(model.device), **codec.generate_options, **options)

    def with_processor(texts: list[str], batch_size: int) -> None:
        with KNNLogitsProcessor(model, store) as knn:
            generate(texts, batch_size, logits_processor=[knn])

    for batch_size, count in ((32, 64), (1, 16)):
        texts = sources[:count]
        runs: dict[str, Callable[[], object]] = {
            f"stock generate() on {count} sentences": partial(generate, texts, batch_size),
            f"logits processor, batch {batch_size}": partial(with_processor, texts, batch_size),
            f"pipeline, batch {batch_size}": partial(translator, texts, batch_size=batch_size),
        }
        compare(runs, arguments.repeats)


if __name__ == "__main__":
    main()
