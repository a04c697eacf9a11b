"""hf-nar train"""

import argparse
import sys

from ..formats.files import read_entries
from ..retrieval.store import read_memories
from ..training.recipe import read_recipe
from ..training.run import train
from ..training.start import as_architecture, with_settings
from . import options


def run(arguments: argparse.Namespace) -> None:

    if arguments.model and arguments.tokenizer:
        raise ValueError("--tokenizer is for a new model. The one that --model names has its own.")
    if arguments.minutes is not None and not arguments.minutes > 0:
        raise ValueError(f"--minutes must be above 0, not {arguments.minutes}.")
    flags = [f"{name}={value}" for name in ("architecture", "steps") if (value := getattr(arguments, name))]
    recipe = read_recipe(arguments.recipe, arguments.set + flags)
    languages = arguments.src, arguments.tgt
    pairs = read_memories(arguments.data, *languages)
    if not pairs:
        raise ValueError(f"{', '.join(arguments.data)}: It has no entries.")
    validation = arguments.validation and read_entries(arguments.validation, *languages, "validation")
    if arguments.model:
        model, tokenizer = options.load_model(arguments)
        if not model.config.is_encoder_decoder:
            raise ValueError("A decoder-only model cannot be trained here. It can teach, in hf-nar distill.")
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
