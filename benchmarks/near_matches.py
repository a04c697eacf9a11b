"""How often a near match spoils a translation that the model alone gets right.

python benchmarks/near_matches.py CASES.jsonl --memory CORPUS=FILE_OR_STORE ...

Each line of CASES has a `corpus`, an `entry` of that memory by language, a `source` that differs from the
entry in one word, and regular expressions that a right translation `must_match` and `must_not_match`.
"""

import argparse
import json
import re
from pathlib import Path
from typing import Any, NamedTuple

from sacrebleu import corpus_chrf
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from hf_nar import KNNConfig
from hf_nar.pipeline.setup import Setup
from hf_nar.pipeline.translation import Translation


class Result(NamedTuple):
    case: dict[str, Any]
    alone: Translation
    steered: Translation

    def is_right(self, translation: Translation) -> bool:
        wanted, unwanted = (
            [re.search(pattern, translation.text) for pattern in self.case[name]]
            for name in ("must_match", "must_not_match")
        )
        return all(wanted) and not any(unwanted)


def report(results: list[Result], language: str) -> None:
    scored = [result for result in results if result.is_right(result.alone)]
    right = [result for result in scored if result.is_right(result.steered)]
    spoilt = [result for result in scored if not result.is_right(result.steered)]
    for case, _, steered in spoilt:
        print("Spoilt:", case["source"], steered.text, *steered.warnings, sep="\n    ")
    targets = [[result.case["entry"][language] for result in results]]
    print(f"Cases: {len(results)}, of which the model alone gets right {len(scored)}")
    print(f"Spoilt: {len(spoilt)}, with no warning {sum(not result.steered.warnings for result in spoilt)}")
    print(f"Right: {len(right)}, with a warning {sum(bool(result.steered.warnings) for result in right)}")
    for name in ("alone", "steered"):
        texts = [getattr(result, name).text for result in results]
        print(f"chrF against the entries' targets, {name}: {corpus_chrf(texts, targets).score:.1f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--memory", nargs="+", required=True, metavar="CORPUS=FILE_OR_STORE")
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--src", default="en")
    parser.add_argument("--tgt", default="de")
    parser.add_argument("--scope", choices=["similar", "all"])
    parser.add_argument("--fast", action="store_true")
    arguments = parser.parse_args()
    cases = [json.loads(line) for line in arguments.cases.read_text(encoding="utf-8").splitlines()]
    parts = (
        AutoModelForSeq2SeqLM.from_pretrained(arguments.model),
        AutoTokenizer.from_pretrained(arguments.model),
    )
    results = []
    for corpus, memory in (given.split("=", 1) for given in arguments.memory):
        setup = Setup.of(*parts, arguments.src, arguments.tgt, memory=memory)
        own = [case for case in cases if case["corpus"] == corpus]
        sources = [case["source"] for case in own]
        alone = setup.without_memory().translate(sources, fast=arguments.fast)
        steered = setup.translate(sources, knn_config=KNNConfig(arguments.scope), fast=arguments.fast)
        results += [Result(case, a, b) for case, (a,), (b,) in zip(own, alone, steered, strict=True)]
    report(results, arguments.tgt)


if __name__ == "__main__":
    main()
