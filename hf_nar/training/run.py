"""A whole training run, from pairs of text to a saved model."""

import hashlib
import json
import random
from collections.abc import Sequence
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ..families.codec import Codec
from ..families.identity import ModelIdentity
from ..families.registry import family_of
from ..modeling.ctc import CTCConfig
from ..text.entries import Entry
from .batches import TokenBatches
from .checkpoints import Checkpoints
from .recipe import Recipe
from .start import apply_recipe, new_model, warn_of_narrow_canvas
from .trainer import Training, make_accelerator
from .vocabulary import train_tokenizer

_NEW_MODEL_RATES = {"muon": 5e-3, "adamw": 2e-3}
_FINE_TUNING_RATE = 3e-4
_MAX_HELD_OUT = 1000
_HELD_OUT_SHARE = 0.05


def train(
    pairs: Sequence[Entry],
    validation: Sequence[Entry] | None,
    languages: tuple[str, str],
    recipe: Recipe,
    output: Path,
    *,
    model: PreTrainedModel | None = None,
    tokenizer: PreTrainedTokenizerBase | None = None,
    prefix: str | None = None,
    minutes: float | None = None,
) -> dict[str, Any] | None:
    """Train `model`, or a new one, and save it in `output`. The main process gets the run's report."""
    accelerator = make_accelerator(recipe.precision)
    if validation is None:
        pairs, validation = hold_out(pairs)
    optimizer = recipe.optimizer or ("muon" if model is None else "adamw")
    rate = recipe.learning_rate or (_NEW_MODEL_RATES[optimizer] if model is None else _FINE_TUNING_RATE)
    recipe = replace(recipe, optimizer=optimizer, learning_rate=rate)
    batches = accelerator.num_processes * recipe.batches_per_process(accelerator.num_processes)
    settings = asdict(recipe) | {"batches_per_step": batches, "prefix": prefix}
    if model is not None:
        del settings["architecture"], settings["vocabulary"]
    identity = settings | {
        "rate_factors": recipe.rate_factors or None,  # a record that lacks a setting holds None for it
        "shortlist": None,  # it does not change the weights
        "training data": _text_digest(pairs),
        "validation data": _text_digest(validation),
        "starting model": model and ModelIdentity.of(model).digests["float32"],
    }
    del identity["steps"]  # a run may be made longer or shorter as it goes
    Checkpoints(output, identity, recipe.average).resume()  # to refuse a wrong folder before the slow work

    if tokenizer is None:
        texts = [text for pair in pairs for text in (pair.source, pair.target)]
        tokenizer = train_tokenizer(texts, recipe.vocabulary)
    # One that is trained again on resuming must give every token the id that it had.
    identity["tokenizer"] = _text_digest(
        [[token, str(n)] for token, n in sorted(tokenizer.get_vocab().items())]
    )
    checkpoints = Checkpoints(output, identity, recipe.average)
    model = new_model(recipe, tokenizer, *languages) if model is None else model.float()
    apply_recipe(model, recipe)
    if family_of(model).is_parallel and prefix is not None:
        model.config.prefix = prefix
    codec = Codec(model, tokenizer, *languages, prefix)
    training = Training(accelerator, model, codec, recipe, validation, languages[1], checkpoints)
    token_batches = TokenBatches(pairs, codec, recipe.batch_tokens, recipe.max_tokens, recipe.seed)
    if isinstance(model.config, CTCConfig):
        warn_of_narrow_canvas(model.config, *token_batches.lengths())
    # A starting model's own list must grow, or fast mode could not write what the run teaches.
    if (inherited := getattr(model.generation_config, "shortlist", None) or []) or recipe.shortlist:
        model.generation_config.shortlist = sorted({*inherited, *token_batches.target_tokens()})
    training.run(token_batches, minutes)
    steps, bleu = training.load_best()
    if not accelerator.is_main_process:
        return None
    report = {
        "validation_bleu": bleu,
        "averaged_steps": steps,
        "pairs": len(pairs),
        "device": torch.cuda.get_device_name() if model.device.type == "cuda" else model.device.type,
        "settings": settings,
        "history": training.history,
    }
    _save(model, tokenizer, output, recipe.save_half)
    (output / "training.json").write_text(json.dumps(report, indent=1) + "\n")
    return report


def hold_out(pairs: Sequence[Entry]) -> tuple[list[Entry], list[Entry]]:
    """Training and validation pairs that share no source."""
    by_source = {pair.source: pair for pair in pairs}
    if len(by_source) < 2:
        raise ValueError("Training needs at least two pairs: one to learn from and one to validate on.")
    count = max(1, min(int(len(by_source) * _HELD_OUT_SHARE), _MAX_HELD_OUT))
    held = dict(random.Random(0).sample(list(by_source.items()), count))
    return [pair for pair in pairs if pair.source not in held], list(held.values())


def _text_digest(records: Sequence[Sequence[str]]) -> str:
    digest = hashlib.sha256()
    for record in records:
        digest.update("\0".join([*record, "\n"]).encode())
    return digest.hexdigest()


def _save(model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, output: Path, half: bool) -> None:
    (model.half() if half else model).save_pretrained(output)
    tokenizer.save_pretrained(output)
    if half:
        # Only the file is halved. A CPU is far slower in half precision, so it must load as float32.
        model.float().config.dtype = torch.float32
        model.config.save_pretrained(output)
