"""The papers' measures as `evaluate.Metric` classes that work offline. docs/evaluating.md lists them."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Sequence
from inspect import signature
from itertools import pairwise
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar

import evaluate
import torch
from datasets import Features, List, Value
from evaluate.naming import camelcase_to_snakecase
from transformers import AutoModelForCausalLM, AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase

from ..families.batching import batches_by_length, pad_rows
from ..families.family import IGNORED_LABEL
from ..families.forcing import label_log_probs
from ..families.runtime import evaluating
from ..text.words import words
from .scores import make_bleu

__all__ = ["BleuByLength", "ContrastiveAccuracy", "MeanPasses", "Perplexity", "Repeats", "RetrievalAccuracy"]

_LOGITS_PER_BATCH = 2**25


class _Metric(evaluate.Metric):
    """The base of our metrics. A subclass's docstring is its description."""

    inputs: ClassVar[dict[str, Any]]

    def __init__(self, **options: Any) -> None:
        # Several processes meet in files. One alone has no need to leave any.
        super().__init__(**{"keep_in_memory": options.get("num_process", 1) == 1} | options)

    @classmethod
    def script(cls) -> str:
        """The path by which `evaluate.load` and `evaluate.combine` find the metric."""
        return str(Path(__file__).with_name("scripts") / f"{camelcase_to_snakecase(cls.__name__)}.py")

    def compute(self, **arguments: Any) -> Any:
        """Compute the metric, without the other metrics' arguments that `evaluate.combine` passes too."""
        theirs = set().union(*map(_argument_names, _Metric.__subclasses__())) - _argument_names(type(self))
        return super().compute(**{name: value for name, value in arguments.items() if name not in theirs})

    def _info(self) -> evaluate.MetricInfo:
        return evaluate.MetricInfo(description=self.__doc__, citation="", features=Features(self.inputs))


def _argument_names(metric: type[_Metric]) -> set[str]:
    return set(signature(metric._compute).parameters)  # noqa: SLF001


class Repeats(_Metric):
    """Tokens that equal the one before them, in lists of tokens or of ids, or among the words of texts.

    Padding, which is `pad_token_id` or the Trainer's -100, does not count.
    A sentence is long if its reference has `long_from` tokens, so all systems are split alike.
    """

    inputs: ClassVar = {"predictions": List(Value("string")), "references": List(Value("string"))}

    def add(self, **example: Any) -> None:
        """Add one prediction and its reference."""
        super().add(**{name: _as_tokens(row) for name, row in example.items() if row is not None})

    def add_batch(self, **batch: Any) -> None:
        """Add some predictions and their references."""
        super().add_batch(**{name: list(map(_as_tokens, rows)) for name, rows in batch.items()})

    def _compute(
        self,
        predictions: list[list[str]],
        references: list[list[str]],
        long_from: int = 25,
        pad_token_id: int | None = None,
    ) -> dict[str, Any]:
        padding = {str(token) for token in (IGNORED_LABEL, pad_token_id) if token is not None}
        predictions, references = (
            [[token for token in row if token not in padding] for row in rows]
            for rows in (predictions, references)
        )
        counts = [sum(a == b for a, b in pairwise(tokens)) for tokens in predictions]
        sized = list(zip(counts, map(len, references), strict=True))
        return {
            "repeats": _mean(counts),
            "repeats_short": _mean(count for count, length in sized if length < long_from),
            "repeats_long": _mean(count for count, length in sized if length >= long_from),
            "repetition_ratio": sum(counts) / max(sum(map(len, predictions)), 1),
            "counts": counts,
        }


class MeanPasses(_Metric):
    """The mean of the `num_passes` that a parallel model's `generate()` returns."""

    inputs: ClassVar = {"predictions": Value("int64")}

    def _compute(self, predictions: list[int]) -> dict[str, Any]:
        return {"mean_passes": _mean(predictions)}


class Perplexity(_Metric):
    """Under a causal language model: its name, or the model and its `tokenizer`.

    `perplexity` is over all tokens, and `mean_perplexity` is the mean of the sentences' own.
    """

    inputs: ClassVar = {"predictions": Value("string")}

    def _compute(
        self,
        predictions: list[str],
        model: PreTrainedModel | str,
        tokenizer: PreTrainedTokenizerBase | None = None,
    ) -> dict[str, Any]:
        loaded = AutoModelForCausalLM.from_pretrained(model) if isinstance(model, str) else model
        tokenizer = tokenizer or AutoTokenizer.from_pretrained(loaded.name_or_path)
        start = tokenizer.eos_token_id if tokenizer.bos_token_id is None else tokenizer.bos_token_id
        if start is None:
            raise ValueError(f"{loaded.name_or_path} has no token with which a text starts or ends.")
        encoded = tokenizer(list(predictions), add_special_tokens=False, split_special_tokens=True).input_ids
        lengths = list(map(len, encoded))
        if max(lengths) >= (limit := getattr(loaded.config, "max_position_embeddings", math.inf)):
            raise ValueError(f"Text {lengths.index(max(lengths)) + 1} is over the model's {limit} tokens.")

        losses = [0.0] * len(encoded)
        with evaluating(loaded):
            for batch in batches_by_length([n + 1 for n in lengths], _LOGITS_PER_BATCH // len(tokenizer)):
                ids, real = pad_rows([[start, *encoded[i]] for i in batch], start, loaded.device)
                logits = loaded(ids, attention_mask=real.long(), use_cache=False).logits[:, :-1]
                log_probs = label_log_probs(logits, ids[:, 1:])
                for index, total in zip(batch, torch.where(real[:, 1:], log_probs, 0).sum(1), strict=True):
                    losses[index] = -float(total)
        each = [math.exp(loss / n) if n else None for loss, n in zip(losses, lengths, strict=True)]
        return {
            "perplexity": math.exp(sum(losses) / sum(lengths)) if any(lengths) else None,
            "mean_perplexity": _mean(value for value in each if value is not None),
            "perplexities": each,
        }


class BleuByLength(_Metric):
    """BLEU of the sentences grouped by their source's words and marks. Each of `edges` starts a group."""

    inputs: ClassVar = {name: Value("string") for name in ("predictions", "references", "sources")}

    def _compute(
        self,
        predictions: list[str],
        references: list[str],
        sources: list[str],
        edges: Sequence[int] = (10, 20, 30, 40, 50),
        language: str = "",
        tokenize: str | None = None,
    ) -> dict[str, Any]:
        names = [*(f"{low}-{high - 1}" for low, high in pairwise([1, *edges])), f"{edges[-1]}+"]
        groups = [names[bisect_right(edges, len(words(source)))] for source in sources]
        return {"bleu_by_length": bleu_by_group(predictions, references, groups, names, language, tokenize)}


class RetrievalAccuracy(_Metric):
    """How often the right token, in `references`, is among the first `k` that were retrieved for it."""

    inputs: ClassVar = {"predictions": List(Value("int64")), "references": Value("int64")}

    def _compute(self, predictions: list[list[int]], references: list[int], k: int = 8) -> dict[str, Any]:
        pairs = zip(predictions, references, strict=True)
        return {"retrieval_accuracy": _mean(right in found[:k] for found, right in pairs)}


class ContrastiveAccuracy(_Metric):
    """How often the reference scores above all its contrastives. In each list the reference's is first."""

    inputs: ClassVar = {"predictions": List(Value("float64"))}

    def _compute(self, predictions: list[list[float]]) -> dict[str, Any]:
        correct = [all(reference > other for other in others) for reference, *others in predictions]
        return {"contrastive_accuracy": _mean(correct), "correct": correct}


def bleu_by_group(
    texts: Sequence[str],
    references: Sequence[str],
    groups: Sequence[str],
    names: Sequence[str],
    language: str,
    tokenize: str | None,
) -> dict[str, dict[str, float]]:
    """The size and the BLEU of each group of sentences.

    `groups` has one of `names` for each sentence. An empty group is left out.
    """
    bleu, scored = make_bleu(language, tokenize), {}
    for name in names:
        if members := [i for i, group in enumerate(groups) if group == name]:
            score = bleu.corpus_score([texts[i] for i in members], [[references[i] for i in members]])
            scored[name] = {"sentences": len(members), "bleu": score.score}
    return scored


def _as_tokens(row: Any) -> list[str]:
    return (
        words(row)
        if isinstance(row, str)
        else list(map(str, row.tolist() if hasattr(row, "tolist") else row))
    )


def _mean(values: Iterable[float]) -> float | None:
    listed = list(values)
    return fmean(listed) if listed else None
