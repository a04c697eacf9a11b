"""BLEU and chrF by sacreBLEU, and whether two systems differ."""

from collections.abc import Sequence
from functools import partial
from math import comb
from typing import Any, NamedTuple, cast

from sacrebleu.metrics import BLEU
from sacrebleu.metrics.base import Metric
from sacrebleu.significance import PairedTest

from ..text.languages import base_language

SIGNIFICANCE = 0.05


class Score(NamedTuple):
    """A system's score, and the p-value of its difference from the first system's."""

    score: float
    p: float | None  # against the first system, which has none


def make_bleu(language: str, tokenize: str | None = None) -> BLEU:
    """BLEU with the tokenizer that `language` needs, unless another is named. The papers' is `moses`."""
    if tokenize == "moses":
        from sacremoses import MosesTokenizer

        bleu = make_bleu("", "none")
        bleu.tokenizer = partial(MosesTokenizer(base_language(language)).tokenize, return_str=True)
        bleu.tokenizer_signature = tokenize
        return bleu
    try:
        return BLEU(trg_lang=base_language(language), tokenize=tokenize, force=tokenize == "none")
    except RuntimeError as error:  # the Japanese and Korean tokenizers are extras of sacreBLEU
        raise ImportError(f"{' '.join(str(error).split())} Or use --tokenize char.") from error


def compare(
    metric: Metric, systems: Sequence[Sequence[str]], references: Sequence[str]
) -> tuple[list[Score], str]:
    """Each system's score, with a paired bootstrap test against the first, and the signature."""
    named = [(str(number), texts) for number, texts in enumerate(systems)]
    signatures, results = PairedTest(named, {"metric": metric}, [references], "bs")()
    ((name, signature),) = signatures.items()
    first, *others = cast(list[Any], results[name])
    # sacreBLEU gives two equal systems its least p-value.
    tested = [
        Score(result.score, 1.0 if result.score == first.score else float(result.p_value))
        for result in others
    ]
    return [Score(first.score, None), *tested], signature.format()


def sign_test(first: Sequence[float], second: Sequence[float]) -> float:
    """The exact two-sided p-value that neither is higher on more items. On right or wrong, McNemar's."""
    differences = [a > b for a, b in zip(first, second, strict=True) if a != b]
    fewer = min(sum(differences), len(differences) - sum(differences))
    term = tail = comb(len(differences), fewer)
    for count in range(fewer, 0, -1):
        term = term * count // (len(differences) - count + 1)
        tail += term
    return min(1.0, 2 * tail / 2 ** len(differences))
