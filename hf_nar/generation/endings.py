"""Ending a decoder-only model's answer where its translation ends."""

import re
from collections.abc import Sequence
from itertools import takewhile
from weakref import WeakKeyDictionary

import torch
from transformers import LogitsProcessor, PreTrainedTokenizerBase

from ..families.codec import PromptCodec
from ..families.prompt import COLONS

# As byte-level and SentencePiece vocabularies spell a line feed and a carriage return.
_BREAK_IN_TOKEN = re.compile(r"[\n\rĊč]|<0x0[AD]>")
_LINE_BREAK = re.compile(r"[\n\r]")

_breaks: WeakKeyDictionary[PreTrainedTokenizerBase, dict[int, str]] = WeakKeyDictionary()


def _line_breaks(tokenizer: PreTrainedTokenizerBase) -> dict[int, str]:
    """The tokens that hold a line break, with their texts."""
    if tokenizer not in _breaks:
        likely = [token for text, token in tokenizer.get_vocab().items() if _BREAK_IN_TOKEN.search(text)]
        texts = {token: tokenizer.decode([token]) for token in likely}
        _breaks[tokenizer] = {token: text for token, text in texts.items() if _LINE_BREAK.search(text)}
    return _breaks[tokenizer]


class Endings(LogitsProcessor):
    """Keeps each answer to one line, free of control tokens, and within its limit.

    A piece has no line break, so whatever follows one is chatter. All ways to end become the codec's end
    token, which is also the one that a store's keys vote for.
    """

    def __init__(
        self, codec: PromptCodec, sources: Sequence[str], limits: Sequence[int], start: int, min_length: int
    ) -> None:
        """`start` is the place of an answer's first token."""
        self._min_length = min_length
        self._codec, self._sources, self._limits, self._start = codec, sources, limits, start
        self._breaks = _line_breaks(codec.tokenizer)
        blank = {token for token, text in self._breaks.items() if not _LINE_BREAK.split(text)[0].strip()}
        self._ends = sorted(blank | codec.stop_ids)
        self._controls = sorted(codec.prompt.controls.texts)
        self._blank, self._size = sorted(blank), len(codec.tokenizer)

    def __call__(self, input_ids: torch.Tensor, scores: torch.Tensor) -> torch.Tensor:
        end_id, size, beams = self._codec.end_id, scores.shape[1], len(scores) // len(self._sources)
        ends = [token for token in self._ends if token < size]
        result = scores.clone()
        result[:, ends + [token for token in self._controls if token < size]] = -torch.inf
        result[:, self._size :] = -torch.inf  # padding of the output layer
        result[:, end_id] = scores[:, ends].logsumexp(dim=1)
        for row, written in enumerate(input_ids[:, self._start :].tolist()):
            source = self._sources[row // beams]
            answer = self._after_preamble(written, source)
            if len(written) >= self._limits[row // beams] or self._has_ended(answer):
                result[row] = -torch.inf
                result[row, end_id] = 0.0
            elif len(written) < self._min_length:
                result[row, [end_id, *(token for token in self._breaks if token < size)]] = -torch.inf
            elif not answer:
                result[row, end_id] = -torch.inf
            elif len(answer) == len(written) and self._is_preamble(written, source):
                result[row, self._blank] = scores[row, self._blank]
                result[row, end_id] = scores[row, sorted(self._codec.stop_ids)].logsumexp(dim=0)
        return result

    def translation(self, written: list[int], sentence: int) -> list[int]:
        """The tokens of the translation in a finished answer, with the end token."""
        codec, source = self._codec, self._sources[sentence]
        answer = self._after_preamble(list(takewhile(codec.end_id.__ne__, written)), source)
        text = codec.decode_target(answer)
        bare = codec.prompt.without_frills(_LINE_BREAK.split(text)[0].strip(), source)
        return [*answer, codec.end_id] if bare == text else codec.encode_targets([bare])[0]

    def was_cut(self, written: list[int], sentence: int) -> bool:
        return self._codec.end_id not in written[: self._limits[sentence]]

    def _has_ended(self, answer: list[int]) -> bool:
        return bool(answer) and answer[-1] in self._breaks

    def _after_preamble(self, written: list[int], source: str) -> list[int]:
        end = next((place + 1 for place, token in enumerate(written) if token in self._breaks), 0)
        return written[end:] if end and self._is_preamble(written[:end], source) else written

    def _is_preamble(self, line: list[int], source: str) -> bool:
        """Whether a first line is such as "Here is the translation:"."""
        if self._codec.prompt.begins_answer or source.endswith(COLONS):
            return False
        return self._codec.decode_target(line[-2:]).rstrip("*").endswith(":")
