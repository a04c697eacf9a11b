"""The arguments of `hf-nar evaluate`."""

from pathlib import Path
from typing import Any

from . import options

TOKENIZERS = ("13a", "intl", "zh", "ja-mecab", "ko-mecab", "char", "moses", "none")


def add_parser(commands: Any) -> None:
    summary = "measure translations, and learn whether a memory helps"
    parser = commands.add_parser("evaluate", help=summary, description=summary)
    parser.set_defaults(run="evaluate:run")
    parser.add_argument("test", nargs="?", metavar="TEST", help="pairs, in any form that a memory may have")
    parser.add_argument("--model", help="a name on the Hub, or a folder; not needed to score --hypotheses")
    options.add_prefix(parser)
    options.add_device(parser)
    options.add_languages(parser)
    parser.add_argument("--memory", action="append", default=[], metavar="FILE_OR_STORE")
    options.add_glossary(parser)
    options.add_fast(parser)
    options.add_drafter(parser)
    parser.add_argument("--limit", type=options.positive_int, metavar="N", help="use only the first pairs")

    systems = parser.add_argument_group("systems (the first is the baseline)")
    systems.add_argument(
        "--system",
        action="append",
        metavar="NAME=VALUE,...",
        help="options of generate(), retrieval settings, ngram, model or drafter; repeat for each row",
    )
    systems.add_argument(
        "--hypotheses", action="append", default=[], type=Path, metavar="FILE", help="one translation a line"
    )
    systems.add_argument("--bare", action="store_true", help="generate() alone, without the pipeline")
    systems.add_argument("--batch-size", type=options.positive_int, default=32, metavar="N")

    measures = parser.add_argument_group("measures and output")
    measures.add_argument("--tokenize", choices=TOKENIZERS, help="for BLEU (default: the language's)")
    measures.add_argument("--language-model", metavar="MODEL", help="for perplexity")
    measures.add_argument("--contrastive", type=Path, metavar="FILE.json", help="ContraWSD or MuCoW items")
    measures.add_argument("--json", type=Path, metavar="FILE", help="also write every figure and translation")
    measures.add_argument("--plots", type=Path, metavar="FOLDER")
