"""Choosing a store's settings: score a grid under teacher forcing, and decode with the best few."""

import logging
import zlib
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import asdict, replace
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ..pipeline.setup import Setup
from ..retrieval.config import KNNConfig, resolve
from ..retrieval.parts import Part
from ..retrieval.store import Store
from ..text.entries import Entry, canonical
from .forcing import Forced, fits, force, store_lookup
from .scores import SIGNIFICANCE, compare, make_bleu
from .systems import run_pipeline

logger = logging.getLogger(__name__)

KS = (4, 8, 16, 32)
FIXED_WEIGHTS = (0.1, 0.2, 0.3, 0.45, 0.6, 0.75, 0.9)
_WEIGHT_LIMITS = (None, 0.9, 0.7, 0.5)
_TEMPERATURES = (0.01, 0.03, 0.1, 0.3, 1.0, 3.0)  # in the store's unit of distance, squared
_SHORTLIST = 3
_MIN_PAIRS = 10
_MAX_HELD_OUT = 0.2


class Choice(NamedTuple):
    """An n and the retrieval settings to go with it."""

    ngram: int
    config: KNNConfig

    def __str__(self) -> str:
        given = [f"{name}={value}" for name, value in asdict(self.config).items() if value is not None]
        return " ".join([f"n={self.ngram}", *(given or ["calibrated"])])


class Trial(NamedTuple):
    """A choice, and its BLEU on the validation pairs."""

    choice: Choice
    bleu: float
    p: float | None  # against the settings that the store had


def held_out(store: Store, count: int) -> list[Entry]:
    """A fixed sample of the entries in force, and at most a fifth of them."""
    newest = {canonical(entry.source): entry for entry in store}
    sample = sorted(newest.values(), key=lambda entry: zlib.crc32(entry.target.encode()))
    return sample[: min(count, int(len(sample) * _MAX_HELD_OUT))]


def temperatures(unit: float) -> list[float]:
    return [float(f"{factor * unit**2:.2g}") for factor in _TEMPERATURES]


def likelihood(forced: Forced, config: KNNConfig) -> float:
    """The mean log-probability of the references' tokens."""
    return float(forced.mixed_log_probs(resolve(config, ngram=1)).mean())


def tune(
    model: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase,
    store: Store,
    validation: Sequence[Entry],
    report: Callable[[str], None] = logger.info,
    **options: Any,
) -> tuple[Choice, list[Trial]]:
    """Choose n and the retrieval settings by BLEU, and return the choice and all that were decoded.

    The store's own comes first, and stays unless clearly beaten.
    Entries with the source of a validation pair are left out meanwhile. `options` go to the pipeline.
    """
    store.check_model(model)
    codec = store.retriever_for(model).codec
    pairs = [(entry.source, entry.target) for entry in validation]
    pairs = [pair for pair, fit in zip(pairs, fits(codec, pairs), strict=True) if fit] if pairs else []
    if len(pairs) < _MIN_PAIRS:
        raise ValueError(
            f"Tuning needs at least {_MIN_PAIRS} pairs that fit the model, and has {len(pairs)}. "
            "Give more validation pairs."
        )
    sources, references = zip(*pairs, strict=True)
    defaults = KNNConfig(scope=store.knn_config.scope)
    ngrams = sorted({store.ngram, *range(1, 5 if codec.family.is_parallel else 4)})

    with TemporaryDirectory(prefix="hf-nar-", ignore_cleanup_errors=True) as scratch:
        unset = Store(replace(store.contents, knn_config=KNNConfig()))
        stores = {n: variant(unset, n, Path(scratch), set(map(canonical, sources))) for n in ngrams}
        if not len(stores[1]):
            raise ValueError("Every entry of the store is a validation pair, so nothing is left to search.")
        report(f"Searching once along {len(pairs)} pairs.")
        widest = replace(defaults, k=max(KS), gate=False)
        lookups = [store_lookup(stores[n], model, resolve(widest, n)) for n in ngrams]
        forced = dict(zip(ngrams, force(model, codec, pairs, lookups), strict=True))
        choices = [Choice(store.ngram, store.knn_config), Choice(1, defaults), *_shortlist(forced, defaults)]

        texts: dict[Any, list[str]] = {}
        decoded = []
        for choice in choices:
            if (settings := (choice.ngram, resolve(choice.config, choice.ngram))) not in texts:
                report(f"Translating with {choice}.")
                setup = Setup.of(model, tokenizer, memory=stores[choice.ngram])
                texts[settings] = run_pipeline(setup, sources, knn_config=choice.config, **options).texts
                decoded.append(choice)

    scores, _ = compare(make_bleu(store.tgt_lang), list(texts.values()), references)
    trials = [Trial(choice, *score) for choice, score in zip(decoded, scores, strict=True)]
    return _winner(trials), trials


def apply(choice: Choice, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, folder: Path) -> None:
    """Save `choice` with the store in `folder`. Another n needs new keys."""
    store = Store.load(folder)
    if choice.ngram == store.ngram:
        store.configure(choice.config)
        return
    same = {
        name: getattr(store.contents, name) for name in ("src_lang", "tgt_lang", "prefix", "keep_duplicates")
    }
    Store.build(
        model, tokenizer, folder, ngram=choice.ngram, knn_config=choice.config, output_dir=folder, **same
    )


def _winner(trials: Sequence[Trial]) -> Choice:
    """The best choice that beats the store's own significantly, or else that one."""
    # On a few hundred pairs, the best of several near-equal settings is mostly luck.
    own, *others = trials
    better = [t for t in others if t.bleu > own.bleu and t.p is not None and t.p < SIGNIFICANCE]
    return max(better, key=lambda trial: trial.bleu, default=own).choice


def _shortlist(forced: dict[int, Forced], defaults: KNNConfig) -> list[Choice]:
    """The likeliest settings for each n, gated and not, and of those the likeliest few.

    Teacher forcing cannot judge the beam update, so the leader is listed with it and without.
    """
    leaders = []
    for (ngram, found), gate in product(forced.items(), (True, False)):
        scored = {config: likelihood(found, config) for config in _grid(defaults, gate, found.unit)}
        best = max(scored, key=scored.__getitem__)
        leaders.append((scored[best], Choice(ngram, best)))
    choices = [choice for _, choice in sorted(leaders, key=lambda pair: -pair[0])[:_SHORTLIST]]
    if forced[1].parallel:
        return choices
    ngram, config = choices[0]
    return [*choices, Choice(ngram, replace(config, beam_update=not resolve(config, ngram).beam_update))]


def _grid(defaults: KNNConfig, gate: bool, unit: float) -> Iterator[KNNConfig]:
    weights = _WEIGHT_LIMITS if gate else FIXED_WEIGHTS
    for k, weight, temperature in product(KS, weights, [None, *temperatures(unit)]):
        yield replace(defaults, k=k, weight=weight, temperature=temperature, gate=gate)


def variant(store: Store, ngram: int, scratch: Path, left_out: Container[str] = ()) -> Store:
    """The store with another n, and without some sources. Keys that change go to files in `scratch`."""
    parts = []
    for original in store.contents.parts:
        kept = [i for i, entry in enumerate(original.entries) if canonical(entry.source) not in left_out]
        if not kept:
            continue
        part = original if len(kept) == len(original) else original.keeping(kept)
        if ngram != store.ngram:
            part = part.pooled(ngram) if store.ngram == 1 else Part.of_text(part.entries)
        if part is not original and part.has_keys:
            if not (scratch / part.name).exists():  # one that exists may be mapped
                part.write(scratch / part.name)
            part = Part.open(part.name, scratch / part.name)
        parts.append(part)
    index = store.contents.index if ngram == store.ngram else None
    return Store(replace(store.contents, ngram=ngram, parts=tuple(parts), index=index))
