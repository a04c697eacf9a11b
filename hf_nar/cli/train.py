"""hf-nar train"""

import argparse
import sys
from pathlib import Path
from typing import Any

from ..formats.files import read_entries
from ..retrieval.datastore import read_memories
from . import options


def add_parser(commands: Any) -> None:
    summary = "train a parallel model, or fine-tune any translation model"
    parser = commands.add_parser("train", help=summary, description=f"{summary}. Run it again to resume.")
    parser.set_defaults(run=run, device=None)
    parser.add_argument("data", nargs="+", metavar="DATA", help="files or datasets, as for a memory")
    options.add_languages(parser, required=True)
    parser.add_argument("-o", "--output", type=Path, required=True, metavar="FOLDER")
    parser.add_argument("--validation", metavar="DATA", help="default: pairs held out of DATA")
    parser.add_argument("--model", help="a parallel or stock model to fine-tune")
    parser.add_argument(
        "--architecture",
        help="cmlm (the default for a new model), disco, ccan, glat or teacher; converts --model",
    )
    parser.add_argument("--tokenizer", help="for a new model (default: train one)")
    parser.add_argument("--prefix", help="text to put before each source, in place of the model's own")
    parser.add_argument("--recipe", type=Path, metavar="FILE.toml", help="default: a small model for a CPU")
    parser.add_argument(
        "--set", action="append", default=[], metavar="NAME=VALUE", help="such as model.dropout=0.3"
    )
    parser.add_argument("--steps", type=options.positive_int, metavar="N")
    parser.add_argument("--minutes", type=float, metavar="M", help="stop early, and save the best so far")


def run(arguments: argparse.Namespace) -> None:
    from ..training.recipe import read_recipe  # training is slow to import, and translating does without it
    from ..training.run import train
    from ..training.start import as_architecture, with_settings

    if arguments.model and arguments.tokenizer:
        raise ValueError("--tokenizer is for a new model. The one that --model names has its own.")
    if arguments.minutes is not None and not arguments.minutes > 0:
        raise ValueError(f"--minutes must be above 0, not {arguments.minutes}.")
    flags = [f"{name}={value}" for name in ("architecture", "steps") if (value := getattr(arguments, name))]
    recipe = read_recipe(arguments.recipe, arguments.set + flags)
    languages = arguments.src, arguments.tgt
    pairs = read_memories(arguments.data, *languages)
    validation = arguments.validation and read_entries(arguments.validation, *languages, "validation")
    if arguments.model:
        model, tokenizer = options.load_model(arguments)
        if arguments.architecture:
            model = as_architecture(model, tokenizer, recipe, languages, arguments.prefix)
        model = with_settings(model, recipe.model)
    else:
        model, tokenizer = None, arguments.tokenizer and options.load_tokenizer(arguments.tokenizer)
    report = train(
        pairs,
        validation,
        languages,
        recipe,
        arguments.output,
        model=model,
        tokenizer=tokenizer,
        prefix=arguments.prefix,
        minutes=arguments.minutes,
    )
    if report:
        steps, bleu = ", ".join(map(str, report["averaged_steps"])), report["validation_bleu"]
        print(f"Saved {arguments.output} from steps {steps}: validation BLEU {bleu:.2f}.", file=sys.stderr)
