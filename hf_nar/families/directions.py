"""How models are told their two languages: by a task prefix, by a tag, or by language tokens."""

import copy
import re
from collections.abc import Iterable
from typing import Any, NamedTuple

from transformers import PreTrainedConfig, PreTrainedTokenizerBase

from ..text.languages import base_language, find_language, is_language, same_language

_LANGUAGE_TOKEN = re.compile(r"[a-z]{2}_[A-Z]{2}|[a-z]{3}_[A-Z][a-z]{3}")  # mBART's and NLLB's
_T5_TASK = re.compile(r"translation_(\w+?)_to_(\w+)")
_TARGET_TAG = re.compile(r">>(\w+)<<|<2([a-z]{2,3}(?:_\w+)?)>")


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
    tokenizer = _with_languages(tokenizer, src_lang, tgt_lang)
    options = _task_settings(config, src_lang, tgt_lang, required=prefix is None)
    task_prefix = options.pop("prefix", None) or getattr(config, "prefix", None)
    if prefix is None:
        prefix = task_prefix or _target_tag(tokenizer, tgt_lang)
    if not _language_codes(tokenizer):
        return Direction(tokenizer, prefix, options)
    frame = tokenizer(text_target="")["input_ids"]
    if frame[-1] == tokenizer.eos_token_id:
        return Direction(tokenizer, prefix, options | {"forced_bos_token_id": frame[0]})
    # mBART-25 writes the language after </s>, and decodes with it in front.
    return Direction(tokenizer, prefix, options | {"decoder_start_token_id": frame[-1]}, suffix_length=1)


def _language_codes(tokenizer: PreTrainedTokenizerBase) -> list[str]:
    if not hasattr(tokenizer, "set_tgt_lang_special_tokens"):
        return []
    if hasattr(tokenizer, "lang_code_to_token"):
        return list(tokenizer.lang_code_to_token)
    return [token for token in tokenizer.get_added_vocab() if _LANGUAGE_TOKEN.fullmatch(token)]


def _pick(language: str | None, codes: Iterable[str], option: str) -> str:
    codes = sorted(codes)
    if language is None:
        raise ValueError(f"This model knows several languages, so it needs {option}.")
    code = find_language(language, codes) or find_language(language, codes, any_region=True)
    if code is None:
        raise ValueError(f"The model has no language '{language}'. It has {', '.join(codes)}.")
    return code


def _with_languages(
    tokenizer: PreTrainedTokenizerBase, src_lang: str | None, tgt_lang: str | None
) -> PreTrainedTokenizerBase:
    codes = _language_codes(tokenizer)
    if not codes:
        return tokenizer
    source = _pick(src_lang or tokenizer.src_lang, codes, "src_lang")
    target = _pick(tgt_lang or tokenizer.tgt_lang, codes, "tgt_lang")
    tokenizer = copy.deepcopy(tokenizer)  # the caller's keeps its own languages
    tokenizer.src_lang, tokenizer.tgt_lang = source, target
    return tokenizer


def _check_fixed_direction(
    config: PreTrainedConfig, tokenizer: PreTrainedTokenizerBase, src_lang: str | None, tgt_lang: str | None
) -> None:
    """Catch a one-direction model that is asked for another, as far as it names its languages."""
    if _language_codes(tokenizer):
        return
    places = (
        (config, "src_lang", "tgt_lang"),
        (tokenizer, "src_lang", "tgt_lang"),
        (tokenizer, "source_lang", "target_lang"),
    )
    for owner, *names in places:
        source, target = (getattr(owner, name, None) for name in names)
        for own, asked in ((source, src_lang), (target, tgt_lang)):
            # Marian also names groups of languages, such as ROMANCE or gem, which say too little.
            if (
                own
                and asked
                and is_language(own)
                and is_language(asked)
                and base_language(own) != base_language(asked)
            ):
                raise ValueError(f"The model translates {source} to {target}, not {src_lang} to {tgt_lang}.")


def _task_settings(
    config: PreTrainedConfig, src_lang: str | None, tgt_lang: str | None, required: bool
) -> dict[str, Any]:
    """The prefix and the search that a T5 configuration gives for this pair of languages."""
    tasks = {
        found.groups(): settings
        for name, settings in (getattr(config, "task_specific_params", None) or {}).items()
        if (found := _T5_TASK.fullmatch(name))
    }
    fitting = [
        settings
        for (source, target), settings in tasks.items()
        if same_language(src_lang or source, source) and same_language(tgt_lang or target, target)
    ]
    if len(fitting) == 1:
        return dict(fitting[0])
    if tasks and required:
        offered = ", ".join(f"{source} to {target}" for source, target in tasks)
        raise ValueError(
            f"The model translates {offered}. Give one of these as src_lang and tgt_lang or, "
            "if it was fine-tuned for another pair, give its prefix."
        )
    return {}


def _target_tag(tokenizer: PreTrainedTokenizerBase, tgt_lang: str | None) -> str:
    """The token that multilingual Marian models (>>deu<<) and MADLAD (<2de>) read before the source."""
    tags = {
        found[1] or found[2]: token
        for token in tokenizer.get_vocab()
        if (found := _TARGET_TAG.fullmatch(token))
    }
    return tags[_pick(tgt_lang, tags, "tgt_lang")] + " " if tags else ""
