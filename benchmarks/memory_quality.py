"""What a memory does to BLEU, and how many segments keep their placeholders and numbers.

python benchmarks/memory_quality.py TEST_PAIRS MEMORY
"""

import argparse
import logging
import re
from collections.abc import Sequence
from pathlib import Path

from sacrebleu.metrics import BLEU
from transformers import Pipeline, pipeline

from hf_nar import Datastore, KNNConfig, KNNLogitsProcessor
from hf_nar.families.codec import Codec
from hf_nar.formats.files import read_entries

# Deliberately not the package's own patterns.
PLACEHOLDER = re.compile(r"%(?:\d+\$|\(\w+\))?[-+#0]*[\d*]*(?:\.[\d*]+)?[hlzjtL]*[a-zA-Z]|\{\w*\}")
NUMBER = re.compile(r"\d+(?:[.,]\d+)*")


class FlagCounter(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self.segments: set[int] = set()

    def emit(self, record: logging.LogRecord) -> None:
        if found := re.match(r"Check segment (\d+)", record.getMessage()):
            self.segments.add(int(found[1]) - 1)


def bare_generate(translator: Pipeline, sources: Sequence[str], store: Datastore) -> list[str]:
    """The logits processor alone: no splitting, no choice among beams and no mending."""
    codec = Codec(translator.model, translator.tokenizer, store.src_lang, store.tgt_lang)
    ordered, translations = sorted(sources, key=len), []
    with KNNLogitsProcessor(translator.model, store) as knn:
        for start in range(0, len(ordered), 32):
            texts = [codec.prefix + source for source in ordered[start : start + 32]]
            inputs = codec.tokenizer(texts, padding=True, return_tensors="pt").to(translator.device)
            outputs = translator.model.generate(**inputs, **codec.generate_options, logits_processor=[knn])
            translations += codec.tokenizer.batch_decode(outputs, skip_special_tokens=True)
    return list(map(dict(zip(ordered, translations, strict=True)).__getitem__, sources))


def changed(pattern: re.Pattern[str], sources: Sequence[str], translations: Sequence[str]) -> set[int]:
    def items(text: str) -> list[str]:
        return sorted(item.replace(",", ".") for item in pattern.findall(text))

    pairs = enumerate(zip(sources, translations, strict=True))
    return {number for number, (source, translation) in pairs if items(source) != items(translation)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("test", help="pairs in any form that a memory may have")
    parser.add_argument("memory", help="a file or a store")
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--src", default="en")
    parser.add_argument("--tgt", default="de")
    parser.add_argument("--limit", type=int, help="use only the first pairs")
    parser.add_argument("--rows", nargs="+", choices=["none", "memory", "bare"], default=["none", "memory"])
    parser.add_argument("--fast", action="store_true", help="for the rows that use the pipeline")
    arguments = parser.parse_args()

    _, sources, references = zip(
        *read_entries(arguments.test, arguments.src, arguments.tgt)[: arguments.limit], strict=True
    )
    translator = pipeline(
        "translation", model=arguments.model, src_lang=arguments.src, tgt_lang=arguments.tgt
    )
    flags, bleu = FlagCounter(), BLEU()
    logging.getLogger("hf_nar").addHandler(flags)
    if Path(arguments.memory).is_dir():
        store = Datastore.from_pretrained(arguments.memory)
    else:
        options = {"src_lang": arguments.src, "tgt_lang": arguments.tgt, "knn_config": KNNConfig("similar")}
        store = Datastore.build(translator.model, translator.tokenizer, arguments.memory, **options)
    for row in arguments.rows:
        flags.segments.clear()
        if row == "bare":
            translations = bare_generate(translator, sources, store)
        else:
            results = translator(sources, memory=store if row == "memory" else None, fast=arguments.fast)
            translations = [result["translation_text"] for result in results]
        report = [f"{row:6} BLEU {bleu.corpus_score(translations, [references]).score:.2f}"]
        for name, pattern in (("placeholders", PLACEHOLDER), ("numbers", NUMBER)):
            lost = changed(pattern, sources, translations)
            report.append(
                f"{name} kept {1 - len(lost) / len(sources):.1%} ({len(lost - flags.segments)} unflagged)"
            )
        print(*report, f"flagged {len(flags.segments) / len(sources):.1%}", sep=" | ", flush=True)
    print(bleu.get_signature())


if __name__ == "__main__":
    main()
