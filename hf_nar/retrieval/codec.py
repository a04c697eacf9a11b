"""Text to token ids and back, in each model family's way of naming the two languages."""

import copy
import re
from collections.abc import Iterable, Sequence
from functools import cache, cached_property
from typing import Any

from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase

from ..text.languages import base_language, find_language, is_language, same_language
from ..text.spelling import UNKNOWN

# Longer sequences are never run, even by a model whose positions are unbounded.
MAX_TOKENS = 512

_LANGUAGE_TOKEN = re.compile(r"[a-z]{2}_[A-Z]{2}|[a-z]{3}_[A-Z][a-z]{3}")  # mBART's and NLLB's
_T5_TASK = re.compile(r"translation_(\w+?)_to_(\w+)")
_TARGET_TAG = re.compile(r">>(\w+)<<|<2([a-z]{2,3}(?:_\w+)?)>")


class Codec:
    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        src_lang: str | None,
        tgt_lang: str | None,
        prefix: str | None = None,
    ) -> None:
        if not model.config.is_encoder_decoder:
            raise ValueError(f"{type(model).__name__} is not an encoder-decoder model.")
        _check_fixed_direction(model.config, tokenizer, src_lang, tgt_lang)
        self.tokenizer = _with_languages(tokenizer, src_lang, tgt_lang)
        # What generate() needs to write the target language, and the search configured for it.
        self.generate_options = _task_settings(model.config, src_lang, tgt_lang, required=prefix is None)
        task_prefix = self.generate_options.pop("prefix", None) or getattr(model.config, "prefix", None)
        self.prefix: str = (task_prefix or _target_tag(tokenizer, tgt_lang)) if prefix is None else prefix
        self.max_tokens = min(getattr(model.config, "max_position_embeddings", MAX_TOKENS), MAX_TOKENS)
        self._is_fsmt = model.config.model_type == "fsmt"
        self._special_ids = set(self.tokenizer.all_special_ids)
        # M2M100 does not count its language tokens as special.
        self._special_ids.update(getattr(self.tokenizer, "lang_code_to_id", {}).values())
        self.can_read, self.can_spell = cache(self._can_read), cache(self._can_spell)

        start_id = model.generation_config.decoder_start_token_id
        self.start_id: int = model.generation_config.bos_token_id if start_id is None else start_id
        # FSMT's tokenizer calls </s> its separator.
        self.end_id: int = tokenizer.sep_token_id if self._is_fsmt else tokenizer.eos_token_id
        self._suffix_length = 0
        if _language_codes(self.tokenizer):
            frame = self.tokenizer(text_target="")["input_ids"]
            if frame[-1] == self.end_id:
                self.generate_options["forced_bos_token_id"] = frame[0]
            else:  # mBART-25 writes the language after </s>, and decodes with it in front.
                self.start_id = self.generate_options["decoder_start_token_id"] = frame[-1]
                self._suffix_length = 1

    def encode_sources(self, texts: Sequence[str]) -> list[list[int]]:
        prefixed = [self.prefix + self._defuse(text) for text in texts]
        return self.tokenizer(prefixed, verbose=False)["input_ids"] if texts else []

    def encode_targets(self, texts: Sequence[str]) -> list[list[int]]:
        """The tokens that `generate()` would write after its start token."""
        defused = [self._defuse(text) for text in texts]
        if self._is_fsmt:
            rows = self._fsmt_target_encoder(defused, verbose=False)["input_ids"]
        else:
            rows = self.tokenizer(text_target=defused, verbose=False)["input_ids"]
        return [row[: len(row) - self._suffix_length] for row in rows]

    def decode_source(self, ids: list[int]) -> str:
        text = self._source_decoder.decode([token for token in ids if token not in self._special_ids])
        return text.strip().removeprefix(self.prefix.strip()).strip()

    def decode_target(self, ids: list[int]) -> str:
        unknown_id = self.tokenizer.unk_token_id
        kept = [token for token in ids if token == unknown_id or token not in self._special_ids]
        text = self.tokenizer.decode(kept, clean_up_tokenization_spaces=False)
        return (text.replace(self.tokenizer.unk_token, UNKNOWN) if unknown_id in kept else text).strip()

    def _can_read(self, character: str) -> bool:
        return self.tokenizer.unk_token_id not in self.encode_sources([character])[0]

    def _can_spell(self, character: str) -> bool:
        return self.tokenizer.unk_token_id not in self.encode_targets([character])[0]

    def _defuse(self, text: str) -> str:
        """Break up text such as </s>, which the tokenizer would take for a control token."""
        return self._control_text.sub(lambda found: f"{found[0][0]} {found[0][1:]}", text.strip())

    @cached_property
    def _control_text(self) -> re.Pattern[str]:
        return re.compile("|".join(map(re.escape, self.tokenizer.all_special_tokens)) or "(?!)")

    @cached_property
    def _source_decoder(self) -> PreTrainedTokenizerBase:
        """Where there are two vocabularies, a tokenizer always decodes with the target's."""
        if not (self._is_fsmt or getattr(self.tokenizer, "separate_vocabs", False)):
            return self.tokenizer
        decoder = copy.copy(self.tokenizer)
        decoder.decoder = {index: token for token, index in self.tokenizer.encoder.items()}
        decoder.tgt_lang = getattr(self.tokenizer, "src_lang", None)
        return decoder

    @cached_property
    def _fsmt_target_encoder(self) -> PreTrainedTokenizerBase:
        """FSMT's tokenizer encodes even `text_target` with the source's vocabulary and rules."""
        encoder = copy.copy(self.tokenizer)
        encoder.encoder = {token: index for index, token in self.tokenizer.decoder.items()}
        encoder.src_lang = self.tokenizer.tgt_lang
        return encoder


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
