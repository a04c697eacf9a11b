"""hf-nar distill"""

import argparse
import sys

from ..families.codec import Codec
from ..formats.files import read_sources
from ..training.decoding import default_batch_size
from ..training.distillation import distill
from . import options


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
    search |= {"fast": True} if arguments.fast else {}
    batch_size = arguments.batch_size or default_batch_size(teacher)
    if counts := distill(teacher, codec, entries, languages, output, batch_size, search):
        print(
            f"Saved {counts.translated} translations in {output}. Where the teacher failed, "
            f"kept {counts.kept} references and left out {counts.dropped} sources that have none.",
            file=sys.stderr,
        )
