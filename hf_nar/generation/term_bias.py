"""Favouring the tokens that spell a glossary's terms.

A hypothesis owes a reward for each stem that it lacks, and earns it letter by letter. What it earned for a
stem that it breaks off is taken back. So a beam search puts each stem once, where it costs the model least,
and the model chooses its tokens, its capitals and its ending.
"""

import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from itertools import takewhile
from typing import NamedTuple
from weakref import WeakKeyDictionary

import torch
from transformers import LogitsProcessor, PreTrainedTokenizerBase

_WORD_STARTS = "▁Ġ"  # of SentencePiece, and of byte-level vocabularies
_MIN_INNER_STEM = 5  # a shorter one is inside many a token by chance
_STEPS_KEPT = 4096


class Stem(NamedTuple):
    """Tokens whose letters a translation should have or, with a negative reward, should not."""

    tokens: tuple[int, ...]
    reward: float  # in nats


class Letters:
    """A vocabulary by its tokens' letters, whatever their case and accents."""

    def __init__(self, tokenizer: PreTrainedTokenizerBase) -> None:
        self._of = {token: _folded(text) for text, token in tokenizer.get_vocab().items()}
        self._tokens: dict[str, list[int]] = defaultdict(list)
        for token, letters in self._of.items():
            self._tokens[letters].append(token)
        self._sorted = sorted(self._tokens)
        self.steps = lru_cache(_STEPS_KEPT)(self._steps)

    def spelt(self, tokens: Sequence[int]) -> str:
        return "".join(self._of[token] for token in tokens).strip()

    def _steps(self, stem: str, written: int) -> dict[int, int]:
        """How many of a stem's letters stand after each token, given those before. Others leave none."""
        if written:
            return self.steps(stem, 0) | self._continuing(stem, written, "")
        inner = [one for one in self._sorted if stem in one] if len(stem) >= _MIN_INNER_STEM else []
        whole = {token: len(stem) for letters in inner for token in self._tokens[letters]}
        return self._continuing(stem, 0, "") | self._continuing(stem, 0, " ") | whole

    def _continuing(self, stem: str, written: int, lead: str) -> dict[int, int]:
        rest = lead + stem[written:]
        later = map(self._sorted.__getitem__, range(bisect_left(self._sorted, rest), len(self._sorted)))
        found = {rest[: len(lead) + size]: written + size for size in range(1, len(stem) - written)}
        found |= dict.fromkeys(takewhile(lambda letters: letters.startswith(rest), later), len(stem))
        return {token: count for letters, count in found.items() for token in self._tokens.get(letters, ())}


_made: WeakKeyDictionary[PreTrainedTokenizerBase, Letters] = WeakKeyDictionary()


def letters_of(tokenizer: PreTrainedTokenizerBase) -> Letters:
    if tokenizer not in _made:
        _made[tokenizer] = Letters(tokenizer)
    return _made[tokenizer]


class TermBias:
    """The rewards of one sentence's stems."""

    def __init__(self, letters: Letters, stems: Sequence[Stem]) -> None:
        self._letters = letters
        self._rewards = {spelt: stem.reward for stem in stems if (spelt := letters.spelt(stem.tokens))}

    @property
    def largest_reward(self) -> float:
        return max([0.0, *self._rewards.values()])

    def add_to(self, scores: torch.Tensor, written: Sequence[int]) -> None:
        """Change the scores of the next token. `written` is the translation so far, with no start token."""
        for stem, reward in self._rewards.items():
            count = self._letters_written(stem, written)
            if count == len(stem) and reward > 0:
                continue
            steps = self._letters.steps(stem, count % len(stem))
            tokens = [token for token in steps if token < len(scores)]
            shares = scores.new_tensor([steps[token] for token in tokens]) / len(stem)
            if reward < 0:  # other words may start alike
                scores[tokens] += reward * shares.floor()
            else:
                # The debt keeps totals negative. A positive one would gain by being short.
                scores -= reward * count / len(stem) if written else reward
                scores[tokens] += reward * shares

    def _letters_written(self, stem: str, written: Sequence[int]) -> int:
        count = 0
        for token in written:
            count = self._letters.steps(stem, count % len(stem)).get(token, 0)
            if count == len(stem) and self._rewards[stem] > 0:
                break
        return count


class TermBiasProcessor(LogitsProcessor):
    """Applies a batch's biases in a stock `generate()`."""

    def __init__(self, biases: Sequence[TermBias], start: int) -> None:
        """`start` is the place of a translation's first token."""
        self._biases, self._start = biases, start

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        scores, beams = scores.clone(), len(scores) // len(self._biases)
        for row, written in enumerate(input_ids[:, self._start :].tolist()):
            self._biases[row // beams].add_to(scores[row], written)
        return scores


def _folded(token: str) -> str:
    """A token's letters, with a space where a word starts. Without accents, "Räume" has "Raum" in it."""
    spaced = (
        token.replace("</w>", " ").removesuffix("@@").translate(dict.fromkeys(map(ord, _WORD_STARTS), " "))
    )
    return "".join(c for c in unicodedata.normalize("NFD", spaced.lower()) if not unicodedata.combining(c))
