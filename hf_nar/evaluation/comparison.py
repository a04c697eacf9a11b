"""Every measure of several systems on one test set, as plain data."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice
from statistics import fmean
from typing import Any

from sacrebleu.metrics import CHRF
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ..families.codec import Codec
from ..pipeline.setup import Setup
from ..retrieval.config import KNNConfig
from ..retrieval.store import Store
from ..text.term_checks import SourceTerms
from ..text.terms import Glossary
from .contrastive import Item
from .forcing import Forced, fits, force, force_store, no_lookup
from .matches import BANDS, EXACT, best_matches
from .metrics import (
    BleuByLength,
    ContrastiveAccuracy,
    MeanPasses,
    Perplexity,
    Repeats,
    RetrievalAccuracy,
    bleu_by_group,
)
from .scores import compare, make_bleu, sign_test
from .systems import Output, run_bare, run_pipeline

logger = logging.getLogger(__name__)

COPY = "copy the best match"
TOP_K = 8
# By system, and then by measure.
Results = dict[str, dict[str, Any]]


@dataclass
class System:
    """One member of a lineup: a model with its memory and its options."""

    model: PreTrainedModel
    tokenizer: PreTrainedTokenizerBase
    languages: tuple[str, str]
    prefix: str | None = None
    store: Store | None = None
    knn_config: KNNConfig | None = None
    options: dict[str, Any] = field(default_factory=dict)  # of generate()
    glossary: Glossary | None = None

    @cached_property
    def codec(self) -> Codec:
        return Codec(self.model, self.tokenizer, *self.languages, self.prefix)

    @property
    def setup(self) -> Setup:
        return Setup(self.model, self.codec, self.languages, self.store, self.glossary)

    @property
    def mode(self) -> str:
        """What decodes. A stock model that fast mode cannot serve gets `generate()`, whatever was asked."""
        is_fast = self.options.get("fast") and (self.codec.family.is_parallel or self._suits_fast_mode)
        return "fast" if is_fast else "exact" if "drafter" in self.options else "generate"

    @property
    def _suits_fast_mode(self) -> bool:
        return self.setup.suits_fast_mode(self.knn_config, **self.options)

    def in_mode(self, fast: bool | None) -> "System":
        """The system with `fast`, unless it has its own. None is fast mode wherever it applies."""
        return replace(self, options={"fast": self._suits_fast_mode if fast is None else fast} | self.options)

    def tokens(self, text: str) -> list[str]:
        return list(map(str, self.codec.encode_targets([text])[0][:-1]))

    def translate(self, sources: Sequence[str], batch_size: int, bare: bool) -> Output:
        if bare:
            return run_bare(
                self.model, self.codec, sources, batch_size, self.store, self.knn_config, **self.options
            )
        return run_pipeline(
            self.setup, sources, batch_size=batch_size, knn_config=self.knn_config, **self.options
        )

    def force(self, pairs: Sequence[tuple[str, str]], **changed: Any) -> Forced:
        if self.store is None:
            return force(self.model, self.codec, pairs, [no_lookup])[0]
        return force_store(
            self.model, pairs, [self.store], replace(self.knn_config or KNNConfig(), **changed)
        )[0]


@dataclass(frozen=True)
class TestSet:
    sources: Sequence[str]
    references: Sequence[str]
    language: str  # of the references
    tokenize: str | None = None


def score(test: TestSet, outputs: dict[str, Output], split: Callable[[str], list[str]]) -> dict[str, Any]:
    """Each system's measures on the test set.

    The first system is the baseline. `split` gives the tokens among which repeats are counted.
    """
    results: Results = {name: {} for name in outputs}
    signatures, systems = {}, [output.texts for output in outputs.values()]
    for measure, metric in (("bleu", make_bleu(test.language, test.tokenize)), ("chrf", CHRF())):
        scores, signatures[measure] = compare(metric, systems, test.references)
        for result, (value, p) in zip(results.values(), scores, strict=True):
            result |= {measure: value, f"{measure}_p": p}

    reference_tokens = list(map(split, test.references))
    for result, (texts, seconds, passes, _, flags) in zip(results.values(), outputs.values(), strict=True):
        if seconds is not None:
            result["milliseconds"] = 1000 * seconds / len(texts)
        if passes is not None:
            result |= MeanPasses().compute(predictions=passes)
        if flags is not None:
            result["flagged"] = fmean(map(bool, flags))
            result["warned"] = fmean(any(flag.is_warning for flag in some) for some in flags)
        result |= Repeats().compute(predictions=list(map(split, texts)), references=reference_tokens)
        del result["counts"]
        result |= BleuByLength().compute(
            predictions=texts,
            references=test.references,
            sources=test.sources,
            language=test.language,
            tokenize=test.tokenize,
        )
        result["translations"] = texts
    return {"sentences": len(test.sources), "signatures": signatures, "systems": results}


def match_memory(test: TestSet, system: System) -> tuple[list[str], Output]:
    """Each sentence's match band, and what copying its best match gives."""
    assert system.store is not None
    matches = best_matches(system.store.retriever_for(system.model).memory, test.sources)
    bands = [match.band for match in matches]
    if EXACT in bands:
        logger.warning(
            "%d of the %d test sentences are in the memory, which flatters it. See the bands below %s.",
            *(bands.count(EXACT), len(bands), EXACT),
        )
    return bands, Output([match.target for match in matches])


def by_match(test: TestSet, texts: Sequence[str], bands: Sequence[str]) -> dict[str, Any]:
    return {
        "bleu_by_match": bleu_by_group(texts, test.references, bands, BANDS, test.language, test.tokenize)
    }


def term_success(test: TestSet, texts: Sequence[str], glossary: Glossary) -> dict[str, Any]:
    """The share of the sources' terms that their translations have, and how many forbidden ones they use."""
    placed, forbidden = [], 0
    for source, text in zip(test.sources, texts, strict=True):
        found = SourceTerms(glossary, source)
        faults = found.faults(text)
        placed += [use.is_placed for use in found.uses(faults)]
        forbidden += len(faults.forbidden)
    return {
        "terms": len(placed),
        "term_success": fmean(placed) if placed else None,
        "forbidden_terms": forbidden,
    }


def memory_measures(test: TestSet, system: System) -> dict[str, Any]:
    """Retrieval accuracy along the references, and the size of what the store holds."""
    assert system.store is not None
    contents = system.store.contents
    measures: dict[str, Any] = {
        "entries": len(system.store),
        "keys": int(sum(part.offsets[-1] for part in contents.parts)),
        "key_bytes": sum(array.nbytes for part in contents.parts if part.has_keys for array in part.keys),
        "index_bytes": contents.index.path.stat().st_size if contents.index else 0,
    }
    pairs = list(zip(test.sources, test.references, strict=True))
    if pairs := [pair for pair, fit in zip(pairs, fits(system.codec, pairs), strict=True) if fit]:
        _, found, right = system.force(pairs, k=TOP_K, weight=1.0, gate=False).retrieved()
        measures |= RetrievalAccuracy().compute(predictions=found, references=right, k=TOP_K)
    return measures


def perplexity(
    texts: Sequence[str], model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase
) -> dict[str, Any]:
    result = Perplexity().compute(predictions=texts, model=model, tokenizer=tokenizer)
    return {name: result[name] for name in ("perplexity", "mean_perplexity")}


def contrast(items: Sequence[Item], systems: dict[str, System]) -> Results:
    """Accuracy by forced scoring, with McNemar's test against the first system."""
    codecs = [system.codec for system in systems.values()]
    usable = [item for item in items if all(all(fits(codec, item.pairs)) for codec in codecs)]
    if not usable:
        raise ValueError("Every contrastive item is too long for the model.")
    if len(usable) < len(items):
        logger.warning("Skipped %d contrastive items that are too long.", len(items) - len(usable))
    results: Results = {}
    baseline = None
    for name, system in systems.items():
        settings = None if system.store is None else system.store.settings(system.knn_config)
        totals = iter(system.force([pair for item in usable for pair in item.pairs]).totals(settings))
        scored = ContrastiveAccuracy().compute(
            predictions=[list(islice(totals, len(item.pairs))) for item in usable]
        )
        correct = scored.pop("correct")
        p = None if baseline is None else sign_test(baseline, correct)
        results[name] = scored | {"contrastive_p": p, "contrastive_items": len(usable)}
        baseline = baseline or correct
    return results
