"""The arguments of `hf-nar train`."""

from pathlib import Path
from typing import Any

from . import options


def add_parser(commands: Any) -> None:
    summary = "train a parallel model, or fine-tune any translation model"
    parser = commands.add_parser("train", help=summary, description=f"{summary}. Run it again to resume.")
    parser.set_defaults(run="train:run", device=None, dtype="auto")
    parser.add_argument("data", nargs="+", metavar="DATA", help="files or datasets, as for a memory")
    options.add_languages(parser, required=True)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--validation", metavar="DATA", help="default: pairs held out of DATA")
    parser.add_argument("--model", help="a parallel or stock model to fine-tune")
    parser.add_argument(
        "--architecture",
        help="cmlm (a new model's default), disco, ccan, glat, ctc, teacher or your own; converts --model",
    )
    parser.add_argument("--tokenizer", help="for a new model (default: train one)")
    parser.add_argument("--prefix", help="text to put before each source, in place of the model's own")
    parser.add_argument("--recipe", type=Path, metavar="FILE.toml", help="default: a small model for a CPU")
    parser.add_argument(
        "--set", action="append", default=[], metavar="NAME=VALUE", help="such as model.dropout=0.3"
    )
    parser.add_argument("--steps", type=options.positive_int, metavar="N")
    parser.add_argument("--minutes", type=float, metavar="M", help="stop early, and save the best so far")
