"""How models are told their two languages: by a task prefix, by a tag, or by language tokens."""

import copy
import logging
import re
from typing import Any, NamedTuple

from transformers import PreTrainedConfig, PreTrainedTokenizerBase

from ..text.languages import is_language, may_overlap, parse_label, same_language
from .tags import TARGET_TAG, language_codes, source_code, target_code, target_tags
from .unknowns import reading_unknowns

logger = logging.getLogger(__name__)

_T5_TASK = re.compile(r"translation_(\w+?)_to_(\w+)")
_T5_PREFIX = re.compile(r"translate (.+?) to (.+?):", re.IGNORECASE)

Languages = tuple[str | None, str | None]


class Direction(NamedTuple):
    """All that makes a model translate from one language into another."""

    tokenizer: PreTrainedTokenizerBase
    prefix: str  # text before each source
    generate_options: dict[str, Any]  # those that select the target language, and its configured search
    suffix_length: int = 0  # tokens that the tokenizer puts after a target's </s>


def usual_direction(
    config: PreTrainedConfig,
    tokenizer: PreTrainedTokenizerBase,
    src_lang: str | None,
    tgt_lang: str | None,
    prefix: str | None,
) -> Direction:
    """The direction of a model that follows one of the usual conventions for naming languages.

    The convention shows in a checkpoint's files, not in its class: MADLAD is a T5 with Marian's tags.
    """
    _check_fixed_direction(config, tokenizer, src_lang, tgt_lang)
    tokenizer = _with_languages(reading_unknowns(tokenizer), src_lang, tgt_lang)
    options = _task_settings(config, src_lang, tgt_lang, required=prefix is None)
    task_prefix = options.pop("prefix", None) or getattr(config, "prefix", None)
    if prefix is None:
        prefix = task_prefix or _target_tag(tokenizer, tgt_lang)
    if not language_codes(tokenizer):
        return Direction(tokenizer, prefix, options)
    frame = tokenizer(text_target="")["input_ids"]
    if frame[-1] == tokenizer.eos_token_id:
        return Direction(tokenizer, prefix, options | {"forced_bos_token_id": frame[0]})
    # mBART-25 writes the language after </s>, and decodes with it in front.
    return Direction(tokenizer, prefix, options | {"decoder_start_token_id": frame[-1]}, suffix_length=1)


def known_languages(
    config: PreTrainedConfig, tokenizer: PreTrainedTokenizerBase, given: Languages, prefix: str | None
) -> Languages:
    """The two languages: as they are given, or else as the prefix or the model's files name them."""
    if all(given):
        return given
    named = [given, _prefix_languages(prefix or getattr(config, "prefix", None) or "")]
    if language_codes(tokenizer):
        named.append(_tokenizer_languages(tokenizer, given))
    else:
        named += [
            (source if is_language(source or "") else None, target if is_language(target or "") else None)
            for source, target in _fixed_directions(config, tokenizer)
        ]
    if prefix is None and len(tasks := _fitting_tasks(config, *given)) == 1:
        named += tasks
    source, target = (next(filter(None, side), None) for side in zip(*named, strict=True))
    return source, target


def _prefix_languages(prefix: str) -> Languages:
    if tag := TARGET_TAG.match(prefix):
        return None, tag[1] or tag[2]
    found = _T5_PREFIX.match(prefix)
    source, target = map(parse_label, found.groups()) if found else (None, None)
    return (source.base, target.base) if source and target else (None, None)


def _tokenizer_languages(tokenizer: PreTrainedTokenizerBase, given: Languages) -> tuple[str, str]:
    """The languages, with those that a multilingual tokenizer is set to in place of any that are missing."""
    # A tokenizer that encodes a target with no target language takes the source's, and keeps it.
    source, target = given[0] or tokenizer.src_lang, given[1] or tokenizer.tgt_lang
    if not given[1] and (not target or same_language(source, target)):
        raise ValueError("This model knows several languages, so it needs tgt_lang.")
    # English is where every such tokenizer starts, and it is saved so with a checkpoint.
    if not given[0] and same_language("en", tokenizer.src_lang):
        logger.warning("Taking the source to be English, as the tokenizer does by default. Give src_lang.")
    return source, target


def _with_languages(
    tokenizer: PreTrainedTokenizerBase, src_lang: str | None, tgt_lang: str | None
) -> PreTrainedTokenizerBase:
    codes = language_codes(tokenizer)
    if not codes:
        return tokenizer
    source, target = _tokenizer_languages(tokenizer, (src_lang, tgt_lang))
    source, target = source_code(source, codes), target_code(target, codes)
    tokenizer = copy.deepcopy(tokenizer)  # the caller's keeps its own languages
    tokenizer.src_lang, tokenizer.tgt_lang = source, target
    return tokenizer


def _fixed_directions(config: PreTrainedConfig, tokenizer: PreTrainedTokenizerBase) -> list[Languages]:
    """The languages that a model with no language tokens names. Marian's may be groups, such as ROMANCE."""
    places = (
        (config, "src_lang", "tgt_lang"),
        (tokenizer, "src_lang", "tgt_lang"),
        (tokenizer, "source_lang", "target_lang"),
    )
    return [(getattr(owner, source, None), getattr(owner, target, None)) for owner, source, target in places]


def _check_fixed_direction(
    config: PreTrainedConfig, tokenizer: PreTrainedTokenizerBase, src_lang: str | None, tgt_lang: str | None
) -> None:
    """Catch a one-direction model that is asked for another, as far as it names its languages."""
    for source, target in [] if language_codes(tokenizer) else _fixed_directions(config, tokenizer):
        for own, asked in ((source, src_lang), (target, tgt_lang)):
            if own and asked and not may_overlap(own, asked):
                raise ValueError(f"The model translates {source} to {target}, not {src_lang} to {tgt_lang}.")


def _fitting_tasks(
    config: PreTrainedConfig, src_lang: str | None = None, tgt_lang: str | None = None
) -> dict[Languages, dict[str, Any]]:
    """The settings of a T5 configuration's translation tasks, by their languages."""
    tasks = (getattr(config, "task_specific_params", None) or {}).items()
    return {
        (found[1], found[2]): settings
        for name, settings in tasks
        if (found := _T5_TASK.fullmatch(name))
        and same_language(src_lang or found[1], found[1])
        and same_language(tgt_lang or found[2], found[2])
    }


def _task_settings(
    config: PreTrainedConfig, src_lang: str | None, tgt_lang: str | None, required: bool
) -> dict[str, Any]:
    """The prefix and the search that a T5 configuration gives for this pair of languages."""
    fitting = _fitting_tasks(config, src_lang, tgt_lang)
    if len(fitting) == 1:
        return dict(*fitting.values())
    if required and (tasks := _fitting_tasks(config)):
        offered = ", ".join(f"{source} to {target}" for source, target in tasks)
        raise ValueError(
            f"The model translates {offered}. Give one of these as src_lang and tgt_lang or, "
            "if it was fine-tuned for another pair, give its prefix."
        )
    return {}


def _target_tag(tokenizer: PreTrainedTokenizerBase, tgt_lang: str | None) -> str:
    """The token that multilingual Marian models (>>deu<<) and MADLAD (<2de>) read before the source."""
    tags = target_tags(tokenizer)
    if tags and tgt_lang is None:
        raise ValueError("This model knows several languages, so it needs tgt_lang.")
    return tags[target_code(tgt_lang, tags)] + " " if tags and tgt_lang else ""
