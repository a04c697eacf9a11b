"""Text to token ids and back, in each model family's way of naming the two languages."""

import re
from collections.abc import Sequence
from functools import cache, cached_property

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from .family import Encode
from .registry import family_of
from .tags import without_false_tag
from .unknowns import decode_with_unknowns

# Longer sequences are never run, even by a model whose positions are unbounded.
MAX_TOKENS = 512


class Codec:
    """Turns text into one model's tokens and back, for one pair of languages."""

    max_growth = 2  # a translation's tokens for each of its source's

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
        self.family = family_of(model)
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
