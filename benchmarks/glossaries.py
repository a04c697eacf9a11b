"""How many of a glossary's terms reach the output, and what that does to chrF++ and to the time.

python benchmarks/glossaries.py TEST.jsonl.gz [--glossary FILE] [--memory FILE_OR_STORE]

Each line of TEST has a `translation` by language and, unless a glossary is given, its own `terms` as pairs.
Success is WMT25's measure, with simplemma as the lemmatiser, and deliberately not the package's own check.
"""

import argparse
import gzip
import json
import re
from collections.abc import Callable, Sequence
from functools import partial
from itertools import product
from string import ascii_lowercase

import simplemma
from sacrebleu import corpus_bleu, corpus_chrf
from timing import interleave, rounds_of
from transformers import AutoModelForSeq2SeqLM, AutoTokenizer

from hf_nar.formats.glossaries.reading import open_glossary
from hf_nar.pipeline.setup import Setup
from hf_nar.text.terms import Glossary

ABSENT_TERMS = 50_000


def lemmas(text: str, language: str) -> str:
    return " ".join(simplemma.lemmatize(word, language) for word in simplemma.simple_tokenizer(text)).lower()


def stands_in(term: str, source: str, language: str) -> bool:
    as_words = rf"(?<!\w){re.escape(term.lower())}(?!\w)"
    return any(re.search(as_words, text) for text in (source.lower(), lemmas(source, language)))


def succeeds(term: str, translation: str, language: str) -> bool:
    return term.lower() in translation.lower() or lemmas(term, language) in lemmas(translation, language)


def absent_terms() -> dict[str, str]:
    """Invented terms, many of which start with a common word."""
    words = ("q" + "".join(letters) for letters in product(ascii_lowercase, repeat=4))
    starts = ["", "", "the ", "data ", "select "] * (ABSENT_TERMS // 5)
    return {start + word: word.upper() for start, word in zip(starts, words, strict=False)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("test")
    parser.add_argument("--glossary")
    parser.add_argument("--memory")
    parser.add_argument("--model", default="google-t5/t5-small")
    parser.add_argument("--src", default="en")
    parser.add_argument("--tgt", default="de")
    parser.add_argument("--limit", type=int, help="use only the first pairs")
    parser.add_argument("--fast", action="store_true")
    parser.add_argument(
        "--absent", action="store_true", help=f"use {ABSENT_TERMS:,} terms that no source has"
    )
    parser.add_argument(
        "--show", action="store_true", help="print the translations that the glossary changed"
    )
    arguments = parser.parse_args()
    src, tgt = arguments.src, arguments.tgt
    with gzip.open(arguments.test) as file:
        rows = list(map(json.loads, file))[: arguments.limit]
    sources, references = ([row["translation"][language] for row in rows] for language in (src, tgt))
    model = AutoModelForSeq2SeqLM.from_pretrained(arguments.model)
    setup = Setup.of(model, AutoTokenizer.from_pretrained(arguments.model), src, tgt, memory=arguments.memory)

    def glossary_of(terms: object) -> Glossary:
        return open_glossary(terms, src, tgt)

    shared = absent_terms() if arguments.absent else arguments.glossary
    if shared:
        glossaries = dict.fromkeys(sources, glossary_of(shared))
    else:
        glossaries = {source: glossary_of(row["terms"]) for source, row in zip(sources, rows, strict=True)}
    warnings: dict[str, list[str]] = {}

    def translate(glossary_for: Callable[[str], Glossary | None], texts: Sequence[str]) -> list[str]:
        calls = [texts] if shared else [[text] for text in texts]
        results = [
            best
            for call in calls
            for best, *_ in setup.with_glossary(glossary_for(call[0])).translate(call, fast=arguments.fast)
        ]
        if glossary_for(texts[0]):
            warnings.update((text, result.warnings) for text, result in zip(texts, results, strict=True))
        return [result.text for result in results]

    systems = {"without": partial(translate, lambda _: None), "with": partial(translate, glossaries.get)}
    timings = interleave(systems, rounds_of(sources, 64), sources[:4])
    wanted = [
        [term for term in glossaries[source].terms if term.targets and stands_in(term.source, source, src)]
        for source in ([] if arguments.absent else sources)
    ]
    for name, timing in timings.items():
        texts = timing.translations
        placed = [
            any(succeeds(target, text, tgt) for target in term.targets)
            for terms, text in zip(wanted, texts, strict=False)
            for term in terms
        ]
        chrf, bleu = corpus_chrf(texts, [references], word_order=2), corpus_bleu(texts, [references])
        print(
            f"{name:7} terms {sum(placed)} of {len(placed)} | chrF++ {chrf.score:.1f} | BLEU {bleu.score:.1f}"
        )
    print(f"Segments with a warning: {sum(map(bool, warnings.values()))} of {len(warnings)}")
    print(f"Time with the glossary: {timings['without'].times_as_fast_as(timings['with'])}")
    for source, before, after in zip(sources, *(one.translations for one in timings.values()), strict=True):
        if arguments.show and (before != after or warnings[source]):
            print(source, before, after, *warnings[source], sep="\n    ")


if __name__ == "__main__":
    main()
