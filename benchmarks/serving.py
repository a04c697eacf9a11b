"""What the server costs one client, what its batches gain eight, and how long a document holds up a segment.

python benchmarks/serving.py TEST_PAIRS [--memory FILE_OR_STORE]
"""

import argparse
import logging
import statistics
import time
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

from served import Served, served
from timing import Translate, interleave, rounds_of
from transformers import pipeline

from hf_nar.formats.files import read_entries
from hf_nar.server.scheduler import MAX_BATCH_TEXTS

CLIENTS = 8
PARAGRAPH = "Section {} of the manual explains how to install the package on a new machine, step by step."


def seconds_of(call: Callable[[Any], Any], argument: Any) -> float:
    start = time.perf_counter()
    call(argument)
    return time.perf_counter() - start


def hold_ups(server: Served, translator: Any, segments: Sequence[str], paragraphs: int) -> list[float]:
    """How much longer each segment takes during a document than in the pipeline alone, in batches."""
    document = [PARAGRAPH.format(number) for number in range(10_000, 10_000 + paragraphs)]
    batch = statistics.median(seconds_of(translator, one) for one in rounds_of(document, MAX_BATCH_TEXTS)[:3])
    alone = [seconds_of(translator, segment) for segment in segments]
    server.upload("manual.md", "\n\n".join(document))
    # The first ones arrive while the document is being read, and the others between its batches.
    return [
        (seconds_of(server.translate, one) - own) / batch for one, own in zip(segments, alone, strict=True)
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("test", help="pairs in any form that a memory may have")
    parser.add_argument("--memory")
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--src", default="en")
    parser.add_argument("--tgt", default="de")
    parser.add_argument("--limit", type=int, default=96, help="how many sentences are timed")
    parser.add_argument("--paragraphs", type=int, default=20_000, help="the length of the document")
    arguments = parser.parse_args()
    logging.getLogger("hf_nar").setLevel(logging.ERROR)
    model, src, tgt, memory = arguments.model, arguments.src, arguments.tgt, arguments.memory
    # A server remembers its last results, so each is sent every sentence once only.
    sources = list(dict.fromkeys(entry.source for entry in read_entries(arguments.test, src, tgt)))
    timed, others = sources[: arguments.limit], sources[arguments.limit :]

    translator = pipeline(f"translation_{src}_to_{tgt}", model=model, memory=memory, fast=True)
    with served(model, src, tgt, memory) as first, served(model, src, tgt, memory) as second:
        systems: dict[str, Translate] = {
            "pipeline": lambda texts: [translator(text)[0]["translation_text"] for text in texts],
            "one client": partial(first.translate_as, 1),
            f"{CLIENTS} clients": partial(second.translate_as, CLIENTS),
        }
        timings = interleave(systems, rounds_of(timed, 4 * CLIENTS), others[:CLIENTS])
        waits = hold_ups(first, translator, others[CLIENTS:][: len(timed) // 4], arguments.paragraphs)
    direct, one, several = timings.values()
    for name, timing in timings.items():
        same = sum(map(str.__eq__, timing.translations, direct.translations))
        speed = f"{timing.milliseconds_a_sentence:.0f} ms a sentence"
        print(f"{name}: {speed}, {same} of {len(timed)} as the pipeline")
    print(f"One client's latency: {direct.times_as_fast_as(one)} x the pipeline's")
    print(f"{CLIENTS} clients' throughput: {several.times_as_fast_as(one)} x one client's")
    print(f"A document holds up a segment: {statistics.median(waits):.2f} batches, at most {max(waits):.2f}")


if __name__ == "__main__":
    main()
