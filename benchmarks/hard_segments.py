"""How many hard segments come out right, and whether the warnings tell which.

python benchmarks/hard_segments.py CASES.jsonl

Each line of CASES has a `kind`, a `source`, a `memory` of [source, target] pairs, and regular expressions
that a right translation `must_match` and `must_not_match`.
"""

import argparse
import json
import re
from collections import defaultdict
from pathlib import Path
from typing import Any, NamedTuple

from tabulate import tabulate
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from hf_nar.pipeline.setup import Setup
from hf_nar.pipeline.translation import Translation

COLUMNS = ("Kind", "Cases", "Right", "Right, with a warning", "Wrong, with no warning")


class Result(NamedTuple):
    case: dict[str, Any]
    translation: Translation

    @property
    def is_right(self) -> bool:
        wanted, unwanted = (
            [re.search(pattern, self.translation.text) for pattern in self.case[name]]
            for name in ("must_match", "must_not_match")
        )
        return all(wanted) and not any(unwanted)


def counts(results: list[Result]) -> list[int]:
    right = [result for result in results if result.is_right]
    return [
        len(results),
        len(right),
        sum(bool(result.translation.warnings) for result in right),
        sum(not (result.is_right or result.translation.warnings) for result in results),
    ]


def report(results: list[Result], *, shows_all: bool) -> None:
    by_kind = defaultdict(list)
    for result in results:
        case, translation = result
        by_kind[case["kind"]].append(result)
        if shows_all or translation.warnings or not result.is_right:
            verdict = "Right" if result.is_right else "Wrong"
            print(
                f"{verdict}: {case['source']!r}",
                repr(translation.text),
                *translation.warnings,
                sep="\n       ",
            )
    rows = [[kind, *counts(some)] for kind, some in (by_kind | {"all": results}).items()]
    print(tabulate(rows, COLUMNS, "github"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("cases", type=Path)
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--src", default="en")
    parser.add_argument("--tgt", default="de")
    parser.add_argument("--kinds", nargs="+", help="score only these kinds")
    parser.add_argument("--fast", action="store_true")
    parser.add_argument("--show", action="store_true", help="print the right translations too")
    arguments = parser.parse_args()
    with arguments.cases.open(encoding="utf-8") as lines:
        cases = [json.loads(line) for line in lines if line.strip()]
    by_memory = defaultdict(list)
    for case in cases:
        if not arguments.kinds or case["kind"] in arguments.kinds:
            by_memory[tuple(map(tuple, case["memory"]))].append(case)
    parts = (
        AutoModelForSeq2SeqLM.from_pretrained(arguments.model),
        AutoTokenizer.from_pretrained(arguments.model),
    )
    results = []
    for memory, own in by_memory.items():
        setup = Setup.of(*parts, arguments.src, arguments.tgt, memory=list(memory) or None)
        translations = setup.translate([case["source"] for case in own], fast=arguments.fast)
        results += [Result(case, best) for case, (best,) in zip(own, translations, strict=True)]
    report(results, shows_all=arguments.show)


if __name__ == "__main__":
    main()
