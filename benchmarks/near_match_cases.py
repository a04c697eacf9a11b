"""Make cases for near_matches.py, by swapping one English word in entries of an English-German memory.

python benchmarks/near_match_cases.py CORPUS=FILE ... > CASES.jsonl

The swaps, and the regular expressions for their German, are model-written.
"""

import argparse
import csv
import json
import random
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from hf_nar.formats.files import read_entries
from hf_nar.text.entries import Entry

SWAPS = Path(__file__).with_name("near-match-swaps.tsv")
WORDS = range(5, 26)


def cases_for(swap: dict[str, str], entries: Sequence[Entry], known: set[str]) -> Iterator[dict[str, Any]]:
    """A case for each entry that has the word once, with its usual German, and lacks the replacement."""
    word = re.compile(rf"(?<!\S){swap['word']}(?![^\s.,?!])")
    old, new = f"(?i){swap['german']}", f"(?i){swap['replacement_german']}"
    for entry in entries:
        if len(word.findall(entry.source)) != 1 or swap["replacement"].lower() in entry.source.lower():
            continue
        source = word.sub(swap["replacement"], entry.source)
        if (
            len(re.findall(old, entry.target)) == 1
            and not re.search(new, entry.target)
            and source not in known
        ):
            pair = {"en": entry.source, "de": entry.target}
            yield {"entry": pair, "source": source, "must_match": [new], "must_not_match": [old]}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("memories", nargs="+", metavar="CORPUS=FILE")
    parser.add_argument("--per-swap", type=int, default=1, help="cases from each memory")
    arguments = parser.parse_args()
    swaps = list(csv.DictReader(SWAPS.read_text(encoding="utf-8").splitlines(), delimiter="\t"))
    for corpus, path in (given.split("=", 1) for given in arguments.memories):
        entries = read_entries(path, "en", "de")
        known = {entry.source for entry in entries}
        usable = [entry for entry in entries if len(entry.source.split()) in WORDS]
        for swap in swaps:
            cases = list(cases_for(swap, usable, known))
            for case in random.Random(0).sample(cases, min(arguments.per_swap, len(cases))):
                print(json.dumps({"corpus": corpus} | case, ensure_ascii=False))


if __name__ == "__main__":
    main()
