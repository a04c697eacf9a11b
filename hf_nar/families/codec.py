"""Text to token ids and back, in each model family's way of naming the two languages."""

import math
import re
from collections.abc import Sequence
from functools import cache, cached_property
from typing import Any

import torch
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ..text.languages import sample_text
from .family import Encode
from .forcing import Pairs
from .prompt import Prompt, one_line
from .prompts import TEXT
from .registry import family_of
from .tags import without_false_tag
from .unknowns import decode_with_unknowns

# Longer sequences are never run, even by a model whose positions are unbounded.
MAX_TOKENS = 512
_MIN_TOKENS = 16
_USUAL_CONTEXT = 2048  # for a decoder-only model that states none


class Codec:
    """Turns text into one model's tokens and back, for one pair of languages."""

    max_growth = 2  # a translation's tokens for each of its source's

    def __new__(cls, model: PreTrainedModel | None = None, *_: Any, **__: Any) -> "Codec":
        is_prompted = model is not None and family_of(model).is_decoder_only
        return super().__new__(PromptCodec if is_prompted else cls)

    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        src_lang: str | None,
        tgt_lang: str | None,
        prefix: str | None = None,
    ) -> None:
        self.family = family_of(model)
        if not self.family.is_decoder_only:
            if not model.config.is_encoder_decoder:
                raise ValueError(
                    f"{type(model).__name__} is neither an encoder-decoder nor a decoder-only model."
                )
            if TEXT in (prefix or ""):
                raise ValueError(
                    f"A prompt is for decoder-only models. {type(model).__name__} takes a prefix."
                )
        direction = self.family.direction(model.config, tokenizer, src_lang, tgt_lang, prefix)
        self.tokenizer, self.prefix, self.generate_options, self._suffix_length = direction
        self.max_tokens = min(getattr(model.config, "max_position_embeddings", MAX_TOKENS), MAX_TOKENS)
        self._special_ids = set(self.tokenizer.all_special_ids)
        # M2M100 does not count its language tokens as special.
        self._special_ids.update(getattr(self.tokenizer, "lang_code_to_id", {}).values())
        self.can_read, self.can_spell = cache(self._can_read), cache(self._can_spell)

        config = model.generation_config
        start_id = self.generate_options.get("decoder_start_token_id", config.decoder_start_token_id)
        self.start_id: int = config.bos_token_id if start_id is None else start_id
        self.end_id = self.family.end_id(tokenizer)
        self.pad_id: int = self.tokenizer.pad_token_id

    def encode_sources(self, texts: Sequence[str]) -> list[list[int]]:
        prefixed = [self.prefix + self._defuse(text) for text in texts]
        prefixed = [without_false_tag(self.tokenizer, text) for text in prefixed]
        return self.tokenizer(prefixed, verbose=False)["input_ids"] if texts else []

    def encode_targets(self, texts: Sequence[str]) -> list[list[int]]:
        """The tokens that `generate()` would write after its start token."""
        rows = self._target_encoder([self._defuse(text) for text in texts])
        return [row[: len(row) - self._suffix_length] for row in rows]

    def decode_source(self, ids: list[int]) -> str:
        text = self._source_decoder.decode([token for token in ids if token not in self._special_ids])
        return text.strip().removeprefix(self.prefix.strip()).strip()

    def decode_target(self, ids: list[int]) -> str:
        unknown_id = self.tokenizer.unk_token_id
        kept = [token for token in ids if token == unknown_id or token not in self._special_ids]
        if unknown_id in kept:
            return decode_with_unknowns(self.tokenizer, kept).strip()
        return self.tokenizer.decode(kept, clean_up_tokenization_spaces=False).strip()

    def pairs(
        self, sources: Sequence[list[int]], targets: Sequence[list[int]], device: torch.device
    ) -> Pairs:
        """A batch for teacher forcing."""
        return Pairs.of(sources, targets, self.pad_id, device)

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
        return self.family.source_decoder(self.tokenizer)

    @cached_property
    def _target_encoder(self) -> Encode:
        return self.family.target_encoder(self.tokenizer)


class PromptCodec(Codec):
    """The codec that `Codec(...)` gives for a decoder-only model.

    Its `prefix` is the whole prompt. A source's tokens are those of its text alone, which is put into the
    prompt just before the model runs.
    """

    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        src_lang: str | None,
        tgt_lang: str | None,
        prefix: str | None = None,
    ) -> None:
        super().__init__(model, tokenizer, src_lang, tgt_lang, prefix)
        assert src_lang is not None
        assert tgt_lang is not None
        self.prompt = Prompt(self.prefix, tokenizer, src_lang, tgt_lang)
        self.end_id = self.pad_id = self.prompt.end_id
        ends = torch.tensor(model.generation_config.eos_token_id or []).flatten().tolist()
        self.stop_ids = {self.end_id, tokenizer.eos_token_id, *ends} - {None}
        self._special_ids |= self.stop_ids

        context = getattr(model.config.get_text_config(), "max_position_embeddings", None) or _USUAL_CONTEXT
        self.context: int = context
        self.max_tokens = min((context - len(self.prompt.encode(""))) // 2, MAX_TOKENS)
        if self.max_tokens < _MIN_TOKENS:
            raise ValueError(f"The prompt leaves no room for a text in the model's {context} tokens.")
        # A vocabulary that was made for English may spend several tokens on each letter of another script.
        source, target = map(len, self.encode_sources([sample_text(src_lang), sample_text(tgt_lang)]))
        self.max_growth = max(math.ceil(Codec.max_growth * target / source), Codec.max_growth)

    def encode_sources(self, texts: Sequence[str]) -> list[list[int]]:
        return [self.prompt.controls.continuation("", one_line(text)) for text in texts]

    def encode_targets(self, texts: Sequence[str]) -> list[list[int]]:
        return list(map(self.prompt.encode_answer, texts))

    def decode_source(self, ids: list[int]) -> str:
        return self.decode_target(ids)

    def pairs(
        self, sources: Sequence[list[int]], targets: Sequence[list[int]], device: torch.device
    ) -> Pairs:
        return super().pairs(
            [self.prompt.encode(self.decode_source(ids)) for ids in sources], targets, device
        )
