"""Filling a decoder-only model's prompt, and reading its answer."""

import re
from collections.abc import Sequence

from transformers import PreTrainedTokenizerBase

from ..text.languages import language_name
from .controls import Controls, Span
from .prompts import EXAMPLES, NEXT, TERMS, TEXT, TRANSLATION

_SLOT = re.compile("({})".format("|".join(map(re.escape, (TERMS, EXAMPLES)))))
_OPENINGS, _CLOSINGS = '"“„«`*', '"”“»`*'
COLONS = (":", "\N{FULLWIDTH COLON}")

Pair = tuple[str, str]


class Prompt:
    """A whole prompt, as `prompts.whole_prompt` gives it, for one tokenizer."""

    def __init__(self, whole: str, tokenizer: PreTrainedTokenizerBase, src_lang: str, tgt_lang: str) -> None:
        self._tokenizer, self.controls = tokenizer, Controls(tokenizer)
        self._names = language_name(src_lang), language_name(tgt_lang)
        self._label = re.compile(rf"(?i)^[^:]*\b(?:translation|{re.escape(self._names[1])})\**:\** +")
        before, after = whole.split(TRANSLATION)
        # A word's token has the space before it, so that space is the translation's.
        frame = before.rstrip(" ")
        self._gap, (self._head, self._tail) = before[len(frame) :], frame.split(TEXT)
        self._between = after.removesuffix(NEXT) if after.endswith(NEXT) else (after or "\n\n") + self._head
        closing = [token for token in self.controls.encode(after) if token in self.controls.texts]
        self.end_id: int = closing[0] if closing else tokenizer.eos_token_id
        self.begins_answer = self._tail.endswith(":")

        own_start = tokenizer("")["input_ids"][:1] == [tokenizer.bos_token_id]
        has_start = self.controls.encode(_SLOT.sub("", frame))[0] in self.controls.texts
        self._start = [tokenizer.bos_token_id] if own_start and not has_start else []

    def encode(self, text: str, examples: Sequence[Pair] = (), terms: Sequence[Pair] = ()) -> list[int]:
        """The tokens that the model reads. Each of users' texts keeps to one line.

        A prompt with no place for examples gets them as earlier exchanges.
        """
        earlier = [] if EXAMPLES in self._head else examples
        parts, head = [], self._head
        for source, target in earlier:
            parts += [*_filled(head, {}), (one_line(source), True), (self._tail + self._gap, False)]
            parts.append((one_line(target), True))
            head = self._between
        parts += _filled(head, {EXAMPLES: self._examples(examples), TERMS: _terms(terms)})
        parts += [(one_line(text), True), (self._tail, False)]
        whole = ""
        foreign: list[Span] = []
        for part, is_foreign in parts:
            if part and is_foreign:
                foreign.append((len(whole), len(whole) + len(part)))
            whole += part
        return self._start + self.controls.encode(whole, foreign)

    def encode_answer(self, text: str) -> list[int]:
        """The tokens that the model would write."""
        gap = self._gap if text.strip() else ""
        return [*self.controls.continuation(self._tail, gap + one_line(text)), self.end_id]

    def text_in(self, ids: list[int]) -> str | None:
        """The text in a prompt that a user has filled, or None if it is another prompt."""
        head, tail = self._head, self._tail
        # The system's turn may hold the date, so only the user's counts.
        for control in self.controls.texts.values():
            head = head.rpartition(control)[2]
        pattern = r"(?:.*\n)*?".join(map(_loosely, _SLOT.split(head)[::2])) + rf"(.*?){_loosely(tail)}\Z"
        found = re.search(pattern, self._tokenizer.decode(ids, clean_up_tokenization_spaces=False))
        return found and self._without_controls(found[1])

    def without_frills(self, answer: str, source: str) -> str:
        """An answer without a label, quotation marks or asterisks round it that the source has no part in."""
        if not any(colon in source for colon in COLONS):
            answer = self._label.sub("", answer)
        is_bare = not any(mark in source for mark in _OPENINGS + _CLOSINGS + "'‘")
        for opening, closing in zip(_OPENINGS, _CLOSINGS, strict=True) if is_bare else ():
            inner = answer.lstrip(opening).rstrip(closing)
            is_wrapped = answer.startswith(opening) and answer.endswith(closing)
            if is_wrapped and inner.strip() and not {opening, closing} & set(inner):
                answer = inner.strip()
        return answer

    def _without_controls(self, text: str) -> str:
        for control in self.controls.texts.values():
            text = text.replace(control, "")
        return text.strip()

    def _examples(self, examples: Sequence[Pair]) -> str:
        return "".join(
            f"{name}: {one_line(text)}\n"
            for pair in examples
            for name, text in zip(self._names, pair, strict=True)
        )


def one_line(text: str) -> str:
    return " ".join(filter(None, map(str.strip, text.splitlines())))


def _filled(template: str, values: dict[str, str]) -> list[tuple[str, bool]]:
    """A template's parts, each with whether it is users' text."""
    parts = enumerate(_SLOT.split(template))
    return [(values.get(part, ""), True) if place % 2 else (part, False) for place, part in parts]


def _terms(terms: Sequence[Pair]) -> str:
    listed = "; ".join(f"{one_line(source)} = {one_line(target)}" for source, target in terms)
    return f"Use these terms: {listed}\n" if terms else ""


def _loosely(text: str) -> str:
    """A pattern for text whose spaces a tokenizer may have moved."""
    return r"\s*".join(["", *map(re.escape, re.findall(r"\w+|\S", text)), ""]) if text.strip() else r"\s*"
