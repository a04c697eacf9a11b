"""What the options of the stock `generate()` mean to a parallel model."""

import logging
from collections.abc import Container
from functools import cache
from typing import Any

from transformers import GenerationConfig

_warn_once = cache(logging.getLogger(__name__).warning)

_DEFAULTS = {
    name: value
    for name, value in GenerationConfig._get_default_generation_params().items()  # noqa: SLF001
    if value is not None
}
_IN_A_CONFIG = {name for name in vars(GenerationConfig()) if name[0] != "_"} - {"transformers_version"}
_ARGUMENTS = {
    "stopping_criteria", "prefix_allowed_tokens_fn", "assistant_model", "streamer", "negative_prompt_ids",
    "negative_prompt_attention_mask", "custom_generate", "past_key_values", "decoder_inputs_embeds",
}  # fmt: skip
# No value of these can change a result. Seq2SeqTrainer passes some, and decoding must not look at labels.
_WITHOUT_EFFECT = {
    "labels", "synced_gpus", "token_type_ids", "decoder_attention_mask", "use_cache", "disable_compile",
}  # fmt: skip
_SPECIAL_TOKENS = {"pad_token_id", "eos_token_id", "bos_token_id", "decoder_start_token_id"}
_NEUTRAL = _DEFAULTS | {"guidance_scale": 1}


def is_neutral(name: str, value: Any, own: Any) -> bool:
    """Whether a stock option asks for what a parallel model does anyway. `own` is its generation config."""
    if name in _WITHOUT_EFFECT:
        return True
    if name in _SPECIAL_TOKENS:
        return value in (None, getattr(own, name), [getattr(own, name)])
    if name not in _IN_A_CONFIG | _ARGUMENTS:
        return False
    if isinstance(value, int | float | str):
        # A stock option is off at 0, unless it is a factor.
        return value == _NEUTRAL.get(name, 0) or (name, value) == ("top_k", 0)
    return value is None or (isinstance(value, list | tuple | dict) and not value)


def options_in(config: Any, honoured: Container[str], own: Any) -> dict[str, Any]:
    """The options that a generation config sets, less the neutral ones.

    One that cannot be honoured is only warned of if the checkpoint brings it, so that the model still runs.
    """
    options = {}
    for name, value in vars(config).items():
        if value is None or (name in _DEFAULTS and value == _DEFAULTS[name] and _has_all_defaults(config)):
            continue
        if name in honoured:
            options[name] = value
        elif name in _IN_A_CONFIG and not is_neutral(name, value, own):
            if value == getattr(own, name):
                _warn_once(f"A parallel model has no option {name}, so that of its checkpoint is not used.")
            else:
                options[name] = value
    return options


def _has_all_defaults(config: Any) -> bool:
    """Seq2SeqTrainer writes every default into a model's config. Nobody chose that max_length of 20."""
    return all(getattr(config, name, None) is not None for name in _DEFAULTS)
