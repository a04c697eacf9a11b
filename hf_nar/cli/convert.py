"""hf-nar convert"""

import argparse
import sys
from pathlib import Path

from transformers import PreTrainedModel

from ..conversion.checkpoint import find_checkpoint
from ..conversion.published import import_published
from ..conversion.stock import convert_stock
from . import options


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
