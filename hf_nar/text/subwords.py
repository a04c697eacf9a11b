"""Moses words and BPE subwords, as fairseq's translation models read and write them."""

import re
from dataclasses import dataclass
from functools import cache, cached_property
from itertools import pairwise
from typing import Any

from .languages import base_language

CONTINUED = "@@"
_WORD_END = "</w>"


@dataclass(frozen=True)
class Subwords:
    """One language's side of a model.

    Args:
        symbols: The dictionary, in the order of the ids.
        merges: The BPE codes, each two symbols and a space between. Without any, the dictionary splits words.
    """

    symbols: list[str]
    merges: list[str]
    escapes: bool = True
    splits_hyphens: bool = False
    lowercases: bool = False

    @cached_property
    def ids(self) -> dict[str, int]:
        return {symbol: index for index, symbol in enumerate(self.symbols)}

    def split(self, text: str, language: str) -> list[str]:
        words = _moses(language)[0].tokenize(
            text, aggressive_dash_splits=self.splits_hyphens, escape=self.escapes
        )
        return [
            token for word in words for token in self.word_tokens(word.lower() if self.lowercases else word)
        ]

    def word_tokens(self, word: str) -> list[str]:
        *first, last = self._merged(word) if self.merges else self._longest_matches(word)
        return [*(token + CONTINUED for token in first), last]

    def join(self, tokens: list[str], language: str) -> str:
        words = re.sub(f"{CONTINUED}( |$)", "", " ".join(tokens)).split()
        return _moses(language)[1].detokenize(words, unescape=self.escapes)

    def _merged(self, word: str) -> list[str]:
        parts = [*word, _WORD_END] if self._end_stands_alone else [*word[:-1], word[-1] + _WORD_END]
        while ranked := [(self._ranks[pair], pair) for pair in pairwise(parts) if pair in self._ranks]:
            _, best = min(ranked)
            merged: list[str] = []
            for part in parts:
                if merged and (merged[-1], part) == best:
                    merged[-1] += part
                else:
                    merged.append(part)
            parts = merged
        last = parts.pop().removesuffix(_WORD_END)
        return [*parts, last] if last else parts

    def _longest_matches(self, word: str) -> list[str]:
        if not self._longest_prefix:  # a dictionary of whole words
            return [word]
        parts = []
        while len(word) > 1 and word not in self.ids:
            sizes = range(min(len(word) - 1, self._longest_prefix), 1, -1)
            size = next((size for size in sizes if word[:size] + CONTINUED in self.ids), 1)
            parts.append(word[:size])
            word = word[size:]
        return [*parts, word]

    @cached_property
    def _ranks(self) -> dict[tuple[str, ...], int]:
        """Each merge's rank. The first of two equal merges counts."""
        return {tuple(merge.split(" ")): rank for rank, merge in reversed(list(enumerate(self.merges)))}

    @cached_property
    def _end_stands_alone(self) -> bool:
        """Whether the end of a word is a symbol of its own, as in early subword-nmt.

        Later versions and fastBPE glue it to a word's last character.
        """
        return any(second == _WORD_END for _, second in self._ranks)

    @cached_property
    def _longest_prefix(self) -> int:
        return max((len(symbol) for symbol in self.symbols if symbol.endswith(CONTINUED)), default=0)


@cache
def _moses(language: str) -> tuple[Any, Any]:
    import sacremoses  # slow to import, and only imported checkpoints need it

    code = base_language(language)
    return sacremoses.MosesTokenizer(code), sacremoses.MosesDetokenizer(code)
