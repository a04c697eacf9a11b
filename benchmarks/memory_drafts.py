"""How much time `fast=True` and a memory save, against stock generate() and CTranslate2 with no memory.

python benchmarks/memory_drafts.py TEST_PAIRS MEMORY_FILE --store STORE
"""

import argparse
import copy
import logging
from collections.abc import Sequence
from typing import Any

from systems import HAS_CTRANSLATE2, CTranslate2, generating
from timing import Translate, interleave, rounds_of
from transformers import Pipeline, pipeline

from hf_nar import Datastore
from hf_nar.families.codec import Codec
from hf_nar.formats.files import read_entries

STOCK = "stock generate(), beam 4"


def through(translator: Pipeline, **options: Any) -> Translate:
    return lambda texts: [result["translation_text"] for result in translator(texts, **options)]


def from_cold(translator: Pipeline, runs: int, **options: Any) -> Translate:
    """Each run has a new model, and so reads the file, packs the weights and computes its keys."""
    models = [copy.deepcopy(translator.model) for _ in range(runs)]

    def translate(texts: Sequence[str]) -> list[str]:
        parts = {"model": models.pop(), "tokenizer": translator.tokenizer, "device": translator.device}
        return through(pipeline("translation", **parts, **options))(texts)

    return translate


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("test", help="pairs in any form that a memory may have")
    parser.add_argument("memory_file")
    parser.add_argument("--store", help="built from the memory file (default: build one now)")
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--src", default="en")
    parser.add_argument("--tgt", default="de")
    parser.add_argument("--limit", type=int, default=64, help="use only the first pairs")
    parser.add_argument("--round", type=int, default=16, help="sentences in each turn, and each cold job")
    parser.add_argument("--batch-size", type=int, default=1)
    arguments = parser.parse_args()
    logging.getLogger("hf_nar").setLevel(logging.ERROR)

    languages, batch_size = {"src_lang": arguments.src, "tgt_lang": arguments.tgt}, arguments.batch_size
    _, sources, references, *_ = zip(*read_entries(arguments.test, **languages), strict=True)
    translator = pipeline("translation", model=arguments.model, **languages, batch_size=batch_size)
    model, tokenizer = translator.model, translator.tokenizer
    codec = Codec(model, tokenizer, **languages)
    if arguments.store:
        store = Datastore.from_pretrained(arguments.store)
    else:
        store = Datastore.build(model, tokenizer, arguments.memory_file, **languages)

    peers = {STOCK: generating(model, codec, batch_size, num_beams=4)}
    if HAS_CTRANSLATE2 and model.device.type == "cpu":
        # The last peer gets the saving that our shortlist gives us.
        used = codec.encode_targets([entry.target for entry in store])
        whole, short = (CTranslate2.of(arguments.model, codec, ids) for ids in ((), set().union(*used)))
        peers["CTranslate2 int8, beam 4"] = whole.system(batch_size, 4)
        peers["CTranslate2 int8, greedy"] = whole.system(batch_size, 1)
        peers["CTranslate2 int8, greedy, the memory's vocabulary"] = short.system(batch_size, 1)
    with_store = pipeline("translation", model=model, tokenizer=tokenizer, device=model.device, memory=store)
    systems = peers | {
        "fast, keys computed": through(with_store, fast=True, batch_size=batch_size),
        "fast, no memory": through(translator, fast=True),
    }
    for system in systems.values():
        system([f"{sources[-1]} Then more. And {sources[-2]}"])
    rounds = rounds_of(sources[: arguments.limit], arguments.round)
    systems["fast, from the raw file"] = from_cold(
        translator, len(rounds), **languages, memory=arguments.memory_file, fast=True, batch_size=batch_size
    )

    timings = interleave(systems, rounds)
    print(f"{model.device}, batch {batch_size}, {sum(map(len, rounds))} sentences")
    for name, timing in timings.items():
        bleu = timing.bleu(references[: arguments.limit])
        print(f"{name}: BLEU {bleu:.1f}, {timing.milliseconds_a_sentence:.0f} ms a sentence")
        for peer in [STOCK] if name in peers else peers:
            print(f"    {timing.times_as_fast_as(timings[peer])} times as fast as {peer}")


if __name__ == "__main__":
    main()
