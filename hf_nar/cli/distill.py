"""hf-nar distill"""

import argparse
import sys
from pathlib import Path
from typing import Any

from ..formats.files import read_sources
from ..retrieval.codec import Codec
from ..training.decoding import default_batch_size
from ..training.distillation import distill
from . import options


def add_parser(commands: Any) -> None:
    summary = "translate a corpus with a teacher, to train a parallel model on"
    parser = commands.add_parser("distill", help=summary, description=f"{summary}. Run it again to resume.")
    parser.set_defaults(run=run)
    parser.add_argument("data", metavar="DATA", help="pairs, as for a memory, or one source on each line")
    options.add_model(parser)
    options.add_languages(parser, required=True)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT.jsonl")
    parser.add_argument("--beams", type=options.positive_int, metavar="N", help="default: the model's own")
    parser.add_argument(
        "--batch-size", type=options.positive_int, metavar="N", help="default: 32, or 256 on a GPU"
    )


def run(arguments: argparse.Namespace) -> None:
    output, languages = arguments.output, (arguments.src, arguments.tgt)
    if output.suffix.lower() != ".jsonl":
        raise ValueError(f"The output is JSON Lines, so {output} must end in .jsonl.")
    if output.exists():
        raise ValueError(f"{output} exists already. Remove it, or name another file.")
    entries = read_sources(arguments.data, *languages)
    teacher, tokenizer = options.load_model(arguments)
    codec = Codec(teacher, tokenizer, *languages, arguments.prefix)
    search = {"num_beams": arguments.beams} if arguments.beams else {}
    batch_size = arguments.batch_size or default_batch_size(teacher)
    if counts := distill(teacher, codec, entries, languages, output, batch_size, search):
        print(
            f"Saved {counts.translated} translations in {output}. Where the teacher failed, "
            f"kept {counts.kept} references and left out {counts.dropped} sources that have none.",
            file=sys.stderr,
        )
