"""The arguments of `hf-nar convert`."""

from pathlib import Path
from typing import Any

from . import options

ARCHITECTURES = ("cmlm", "glat", "ctc")


def add_parser(commands: Any) -> None:
    summary = "Make a parallel model from a stock model or from a published checkpoint."
    parser = commands.add_parser("convert", help=summary, description=summary)
    parser.set_defaults(run="convert:convert", device="cpu", dtype="auto")
    parser.add_argument(
        "model",
        metavar="SOURCE",
        help="a .pt file or a folder with one, or else a stock model's name or folder",
    )
    parser.add_argument("-o", "--output", required=True, type=Path, metavar="FOLDER")
    options.add_languages(parser)

    stock = parser.add_argument_group("a T5, Marian or BART model")
    stock.add_argument("--architecture", choices=ARCHITECTURES, help="default: cmlm")
    stock.add_argument("--prefix", help="text to put before each source, in place of the model's own")

    published = parser.add_argument_group(
        "a checkpoint of Mask-Predict, DisCo, CCAN, fairseq or GLAT",
        "Each takes one file for both languages, or the source's and then the target's.",
    )
    files: dict[str, Any] = {"nargs": "+", "action": "extend", "type": Path, "metavar": "FILE"}
    published.add_argument("--bpe-codes", help="of subword-nmt or fastBPE", **files)
    published.add_argument("--dictionary", help="default: dict.LANG.txt beside the checkpoint", **files)
