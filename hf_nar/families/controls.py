"""Tokenising a prompt so that only its own parts can give control tokens."""

import re
from collections.abc import Sequence
from os.path import commonprefix

from transformers import PreTrainedTokenizerBase

# Tokens such as <think> and [INST] steer a model without being marked as special.
_CONTROL_FORM = re.compile(r"<.+>|\[.+\]")

Span = tuple[int, int]


class Controls:
    """A tokenizer's control tokens."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase) -> None:
        if not tokenizer.is_fast:
            raise ValueError(f"A decoder-only model needs a fast tokenizer, not {type(tokenizer).__name__}.")
        self._tokenizer, special = tokenizer, set(tokenizer.all_special_ids)
        self.texts = {
            index: token.content
            for index, token in tokenizer.added_tokens_decoder.items()
            if token.special or index in special or _CONTROL_FORM.fullmatch(token.content)
        }

    def encode(self, text: str, foreign: Sequence[Span] = ()) -> list[int]:
        """The text's usual tokens, except that a control token within a `foreign` span is spelt out."""
        encoded = self._encode(text)
        ids = []
        for token, (start, end) in encoded:
            if token in self.texts and any(start < last and first < end for first, last in foreign):
                ids += self._spelt(text[start:end])
            else:
                ids.append(token)
        return ids

    def continuation(self, before: str, text: str) -> list[int]:
        """The tokens of users' `text` after `before`. On its own, it might get a space in front."""
        known, whole = self.encode(before), self.encode(before + text, [(len(before), len(before + text))])
        if commonprefix([known, whole]) == known:
            return whole[len(known) :]
        return self.encode(text, [(0, len(text))])

    def _spelt(self, text: str) -> list[int]:
        line_break = len(self._encode("\n"))
        return [token for character in text for token, _ in self._encode("\n" + character)[line_break:]]

    def _encode(self, text: str) -> list[tuple[int, Span]]:
        encoded = self._tokenizer(text, add_special_tokens=False, return_offsets_mapping=True, verbose=False)
        return list(zip(encoded["input_ids"], encoded["offset_mapping"], strict=True))
