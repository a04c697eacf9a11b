"""hf-nar convert"""

import argparse
import sys
from pathlib import Path
from typing import Any

from transformers import PreTrainedModel

from ..conversion.checkpoint import find_checkpoint
from ..conversion.published import import_published
from ..conversion.stock import ARCHITECTURES, convert_stock
from . import options


def add_parser(commands: Any) -> None:
    parser = commands.add_parser("convert", help=convert.__doc__, description=convert.__doc__)
    parser.set_defaults(run=convert, device="cpu")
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


def convert(arguments: argparse.Namespace) -> None:
    """Make a parallel model from a stock model or from a published checkpoint."""
    output = arguments.output
    if output.exists() and (output.is_file() or any(output.iterdir())):
        raise FileExistsError(f"{output} exists. Name a new or an empty folder.")
    checkpoint = find_checkpoint(Path(arguments.model))
    model = _from_stock(arguments) if checkpoint is None else _from_published(checkpoint, arguments)
    model.save_pretrained(output)
    origin = checkpoint or arguments.model
    advice = "" if checkpoint else " Fine-tune it before you translate with it."
    print(f"Saved {origin} in {output} as a {model.config.model_type} model.{advice}", file=sys.stderr)


def _from_stock(arguments: argparse.Namespace) -> PreTrainedModel:
    if arguments.bpe_codes or arguments.dictionary:
        raise ValueError(
            f"--bpe-codes and --dictionary are for a .pt checkpoint, and {arguments.model} is not one."
        )
    model, tokenizer = options.load_model(arguments)
    architecture = arguments.architecture or "cmlm"
    return convert_stock(model, tokenizer, architecture, arguments.src, arguments.tgt, arguments.prefix)


def _from_published(checkpoint: Path, arguments: argparse.Namespace) -> PreTrainedModel:
    if arguments.architecture or arguments.prefix is not None:
        raise ValueError(f"--architecture and --prefix are for a stock model. {checkpoint} stays what it is.")
    return import_published(
        checkpoint, arguments.src, arguments.tgt, arguments.dictionary or (), arguments.bpe_codes or ()
    )
