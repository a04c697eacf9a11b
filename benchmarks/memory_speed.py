"""What a memory costs under generate(), as a ratio to the same work without one.

python benchmarks/memory_speed.py TEST_PAIRS MEMORY_FILE STORE
"""

import argparse
import logging
import subprocess
import sys
from collections.abc import Sequence
from functools import partial

from systems import generating
from timing import Timing, Translate, interleave, rounds_of
from transformers import pipeline

from hf_nar import Datastore, KNNLogitsProcessor
from hf_nar.families.codec import Codec
from hf_nar.formats.files import read_entries


def report(timings: dict[str, Timing]) -> None:
    """The first is the peer."""
    (peer_name, peer), *others = timings.items()
    for name, timing in others:
        ratio = peer.times_as_fast_as(timing)
        print(f"{name}: {ratio} x the time of {peer_name}, {sum(peer.seconds):.1f} s", flush=True)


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

    def whole_process(texts: Sequence[str], *options: str) -> list[str]:
        command = [sys.executable, "-m", "hf_nar", "translate", "--model", arguments.model, *options]
        command += ["--src", store.src_lang, "--tgt", store.tgt_lang]
        return [subprocess.run(command, input=texts[0], capture_output=True, check=True, text=True).stdout]

    if not arguments.warm_only:
        memory = "--memory", arguments.memory_file
        commands: dict[str, Translate] = {
            "no memory": lambda texts: whole_process(texts, "--no-fast"),
            "one sentence from the raw file": lambda texts: whole_process(texts, *memory, "--no-fast"),
            "the same in fast mode": lambda texts: whole_process(texts, *memory),
        }
        report(interleave(commands, [sources[:1]] * arguments.repeats))

    translator = pipeline("translation", model=arguments.model, memory=store)
    model = translator.model
    codec = Codec(model, translator.tokenizer, store.src_lang, store.tgt_lang)
    translator(f"{sources[-1]} Then more. And {sources[-2]}")  # the first call indexes the memory's text

    def generate(texts: Sequence[str], batch_size: int, **options: object) -> list[str]:
        return generating(model, codec, batch_size, **codec.generate_options, **options)(texts)

    def with_processor(texts: Sequence[str], batch_size: int) -> list[str]:
        with KNNLogitsProcessor(model, store) as knn:
            return generate(texts, batch_size, logits_processor=[knn])

    def through_pipeline(texts: Sequence[str], batch_size: int) -> list[str]:
        return [result["translation_text"] for result in translator(texts, batch_size=batch_size)]

    by_length = sorted(sources[:64], key=lambda text: -len(codec.encode_sources([text])[0]))
    for batch_size, rounds in ((32, rounds_of(by_length, 32)), (1, rounds_of(sources[:32], 4))):
        systems: dict[str, Translate] = {
            f"stock generate(), batch {batch_size}": partial(generate, batch_size=batch_size),
            "logits processor": partial(with_processor, batch_size=batch_size),
            "pipeline": partial(through_pipeline, batch_size=batch_size),
        }
        report(interleave(systems, rounds * arguments.repeats))


if __name__ == "__main__":
    main()
