"""The arguments of `hf-nar distill`."""

from pathlib import Path
from typing import Any

from . import options


def add_parser(commands: Any) -> None:
    summary = "translate a corpus with a teacher, to train a parallel model on"
    parser = commands.add_parser("distill", help=summary, description=f"{summary}. Run it again to resume.")
    parser.set_defaults(run="distill:run")
    parser.add_argument("data", metavar="DATA", help="pairs, as for a memory, or one source on each line")
    options.add_model(parser)
    options.add_languages(parser, required=True)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="OUT.jsonl")
    parser.add_argument("--beams", type=options.positive_int, metavar="N", help="default: the model's own")
    parser.add_argument("--fast", action="store_true", help="fast mode, whose output may differ a little")
    parser.add_argument(
        "--batch-size", type=options.positive_int, metavar="N", help="default: 32, or 256 on a GPU"
    )
