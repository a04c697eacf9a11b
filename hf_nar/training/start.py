"""The model that a run starts from."""

import copy
import logging
import math
from dataclasses import fields
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForSeq2SeqLM, PreTrainedModel, PreTrainedTokenizerBase

from ..conversion.relatives import convert_parallel
from ..conversion.stock import convert_stock, spare_token_id
from ..conversion.teacher import convert_to_teacher
from ..families.registry import family_of
from ..generation.decodings import DECODINGS
from ..generation.options import LENGTH_OPTIONS, SAVED_OPTIONS, resolve_options
from ..modeling.architectures import is_own
from ..modeling.ctc import CTCConfig
from ..modeling.glancing import GlancingConfig
from .recipe import Recipe, check_kind

logger = logging.getLogger(__name__)

# About 7.5 million parameters with 8,000 tokens.
_SMALL_MODEL = {
    "d_model": 256,
    "ffn_dim": 512,
    "attention_heads": 4,
    "encoder_layers": 4,
    "decoder_layers": 4,
    "max_position_embeddings": 256,
    "max_length_offset": 32,
    "count_from_end": True,
    "soft_copy": True,
}
_TUNABLE = ("dropout", "glance_", "canvas_", "length_loss_weight", "radius", "src_lang", "tgt_lang")
_MAX_SHARE_TOO_LONG = 0.03


def new_model(
    recipe: Recipe, tokenizer: PreTrainedTokenizerBase, src_lang: str, tgt_lang: str
) -> PreTrainedModel:
    if recipe.architecture == "teacher":
        raise ValueError("A teacher starts from a trained parallel model: name one with --model.")
    kinds = _setting_kinds(AutoConfig.for_model(recipe.architecture))
    for name, value in recipe.model.items():
        if name not in kinds:
            raise ValueError(f"A {recipe.architecture} model has no setting {name}.")
        check_kind(f"model.{name}", value, kinds[name])
    if tokenizer.pad_token_id is None or tokenizer.eos_token_id is None:
        raise ValueError("The tokenizer needs a padding token and an end-of-sentence token.")
    fixed = {
        "vocab_size": len(tokenizer),
        "pad_token_id": tokenizer.pad_token_id,
        "eos_token_id": tokenizer.eos_token_id,
        "mask_token_id": spare_token_id(tokenizer),
        "src_lang": src_lang,
        "tgt_lang": tgt_lang,
    }
    torch.manual_seed(recipe.seed)
    config = AutoConfig.for_model(recipe.architecture, **(_SMALL_MODEL | recipe.model | fixed))
    return AutoModelForSeq2SeqLM.from_config(config)


def with_settings(model: PreTrainedModel, settings: dict[str, Any]) -> PreTrainedModel:
    """A trained model under a recipe's model settings. Layers read some as they are made, so it is remade."""
    for name, value in settings.items():
        if not hasattr(model.config, name):
            raise ValueError(f"A {model.config.model_type} model has no setting {name}.")
        is_tunable = any(part in name for part in _TUNABLE) or name in _users_settings(model.config)
        if value != getattr(model.config, name) and not is_tunable:
            raise ValueError(
                f"model.{name} shapes a new model, and cannot be changed in one that --model names."
            )
        check_kind(f"model.{name}", value, _setting_kinds(model.config).get(name, type(value)))
    if all(value == getattr(model.config, name) for name, value in settings.items()):
        return model
    config = copy.deepcopy(model.config)
    config.update(settings)
    remade = AutoModelForSeq2SeqLM.from_config(config)
    try:
        remade.load_state_dict(model.state_dict())
    except RuntimeError as error:
        raise ValueError(
            f"One of model.{', model.'.join(settings)} changes the shape of a weight."
        ) from error
    remade.generation_config = model.generation_config
    if family_of(model).is_parallel:
        remade.tokenizer = model.tokenizer
    return remade


def _users_settings(config: Any) -> set[str]:
    """Those that a user's subclass adds to a parallel model's configuration."""
    ours = next(filter(is_own, type(config).__mro__), None)
    return set() if ours is None else _setting_kinds(config).keys() - _setting_kinds(ours).keys()


def _setting_kinds(config: Any) -> dict[str, Any]:
    return {setting.name: setting.type for setting in fields(config)}


def as_architecture(
    model: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase,
    recipe: Recipe,
    languages: tuple[str, str],
    prefix: str | None,
) -> PreTrainedModel:
    if recipe.architecture == "teacher":
        return convert_to_teacher(model)
    if family_of(model).is_parallel:
        return convert_parallel(model, recipe.architecture)
    return convert_stock(model, tokenizer, recipe.architecture, *languages, prefix)


def _suitable_generation(model: PreTrainedModel, generation: dict[str, Any]) -> dict[str, Any]:
    """One recipe serves several architectures, so a decoding gets only the kinds of option that it has."""
    if not family_of(model).is_parallel:
        return {name: value for name, value in generation.items() if name != "mask_repeat_variant"}
    chosen = {"decoding": generation.get("decoding")}
    decoding = DECODINGS[resolve_options(chosen, model.generation_config, model.decodings).decoding]
    unsuitable = ["mask_repeat_variant"] * (not decoding.variants) + [*LENGTH_OPTIONS] * (
        not decoding.has_lengths
    )
    return {name: value for name, value in generation.items() if name not in unsuitable}


def apply_recipe(model: PreTrainedModel, recipe: Recipe) -> None:
    """Set what the model itself holds of the objective and the decoding, and freeze what is to be frozen."""
    generation = _suitable_generation(model, recipe.generation)
    if is_parallel := family_of(model).is_parallel:
        model.config.label_smoothing = recipe.label_smoothing
        if isinstance(model.config, GlancingConfig) and "glance_steps" not in recipe.model:
            model.config.glance_steps = recipe.steps
        resolve_options(generation, model.generation_config, model.decodings)
    elif recipe.shortlist:
        raise ValueError("shortlist is for parallel models.")
    for name, value in generation.items():
        if not is_parallel or name not in SAVED_OPTIONS:
            raise ValueError(f"[generation] is for parallel models, and takes {', '.join(SAVED_OPTIONS)}.")
        setattr(model.generation_config, name, value)
    modules = dict(model.named_modules())
    for name in recipe.freeze:
        if not name or name not in modules:
            raise ValueError(
                f"Cannot freeze {name}: the model has {', '.join(dict(model.named_children()))}."
            )
        modules[name].requires_grad_(False)


def warn_of_narrow_canvas(config: CTCConfig, sources: torch.Tensor, targets: torch.Tensor) -> None:
    """Training widens the canvas for a target that is too long, and decoding cannot. Lengths count </s>."""
    share = float((targets - 1 > config.canvas_widths(sources)).float().mean())
    if share > _MAX_SHARE_TOO_LONG:
        ratios = ((targets - 1 - config.canvas_margin) / sources).sort().values
        logger.warning(
            "%.0f%% of the targets are longer than the canvas, so such translations will lack words. "
            "model.canvas_ratio=%s would fit 99%%.",
            100 * share,
            math.ceil(10 * ratios[int(0.99 * len(ratios))]) / 10,
        )
