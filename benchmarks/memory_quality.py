"""What a memory does to BLEU, to placeholders and numbers, and to the share of flagged segments.

python benchmarks/memory_quality.py TEST_PAIRS MEMORY
"""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path

from sacrebleu.metrics import BLEU
from transformers import Pipeline, pipeline

from hf_nar import Datastore, KNNConfig, KNNLogitsProcessor
from hf_nar.families.codec import Codec
from hf_nar.formats.files import read_entries
from hf_nar.pipeline.setup import Setup
from hf_nar.pipeline.translation import Translation

# Deliberately not the package's own patterns.
PLACEHOLDER = re.compile(r"%(?:\d+\$|\(\w+\))?[-+#0]*[\d*]*(?:\.[\d*]+)?[hlzjtL]*[a-zA-Z]|\{\w*\}")
NUMBER = re.compile(r"\d+(?:[.,]\d+)*")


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
    parser.add_argument("--show", action="store_true", help="print the segments that have a warning")
    arguments = parser.parse_args()

    _, sources, references, *_ = zip(
        *read_entries(arguments.test, arguments.src, arguments.tgt)[: arguments.limit], strict=True
    )
    translator = pipeline(
        "translation", model=arguments.model, src_lang=arguments.src, tgt_lang=arguments.tgt
    )
    bleu = BLEU()
    if Path(arguments.memory).is_dir():
        store = Datastore.from_pretrained(arguments.memory)
    else:
        options = {"src_lang": arguments.src, "tgt_lang": arguments.tgt, "knn_config": KNNConfig("similar")}
        store = Datastore.build(translator.model, translator.tokenizer, arguments.memory, **options)
    for row in arguments.rows:
        results: list[Translation] = []
        if row == "bare":
            translations = bare_generate(translator, sources, store)
        else:
            memory = store if row == "memory" else None
            setup = Setup.of(
                translator.model, translator.tokenizer, arguments.src, arguments.tgt, memory=memory
            )
            results = [best for best, *_ in setup.translate(sources, fast=arguments.fast)]
            translations = [result.text for result in results]
        flagged = {number for number, result in enumerate(results) if result.flags}
        warned = [number for number, result in enumerate(results) if result.warnings]
        for number in warned if arguments.show else ():
            print(sources[number], translations[number], *results[number].warnings, sep="\n    ")
        report = [f"{row:6} BLEU {bleu.corpus_score(translations, [references]).score:.2f}"]
        for name, pattern in (("placeholders", PLACEHOLDER), ("numbers", NUMBER)):
            lost = changed(pattern, sources, translations)
            report.append(f"{name} kept {1 - len(lost) / len(sources):.1%} ({len(lost - flagged)} unflagged)")
        report += [f"flagged {len(flagged) / len(sources):.1%}", f"warned {len(warned) / len(sources):.1%}"]
        print(*report, sep=" | ", flush=True)
    print(bleu.get_signature())


if __name__ == "__main__":
    main()
