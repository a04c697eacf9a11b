"""Choosing a store's settings: score a grid under teacher forcing, and decode with the best few."""

import logging
import zlib
from collections.abc import Callable, Container, Iterator, Sequence
from dataclasses import asdict, replace
from functools import cache, partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from transformers import PreTrainedModel, PreTrainedTokenizerBase

from ..families.family import Family
from ..modeling.family import KEY_PASSES
from ..pipeline.setup import Setup
from ..retrieval import index
from ..retrieval.config import DEFAULT_PROBES, KNNConfig, resolve
from ..retrieval.parts import Part, text_parts
from ..retrieval.store import Store
from ..text.entries import Entry, canonical
from .forcing import Forced, fits, force_store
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
_MAX_ENTRIES_TO_KEY = 50_000  # for the scope all, if the store was built without keys
_MAX_EXACT_KEYS = 1_000_000  # exact search holds them in memory


class Choice(NamedTuple):
    """A kind of key and the retrieval settings to go with it."""

    ngram: int
    config: KNNConfig
    key_pass: str | None = None  # of a parallel model

    def resolved(self) -> object:
        """A value that is equal for choices that translate alike."""
        return self.ngram, self.key_pass, resolve(self.config, self.ngram)

    def __str__(self) -> str:
        given = [f"{name}={value}" for name, value in asdict(self.config).items() if value is not None]
        keys = f"n={self.ngram}" + (f" key_pass={self.key_pass}" if self.key_pass else "")
        return " ".join([keys, *(given or ["calibrated"])])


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
    """Choose the keys and the retrieval settings by BLEU, and return the choice and all that were decoded.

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
    references = [target for _, target in pairs]
    with TemporaryDirectory(prefix="hf-nar-", ignore_cleanup_errors=True) as scratch:
        bench = _Bench(model, tokenizer, store, pairs, Path(scratch), report, options)
        family = store.retriever_for(model).maker.family
        bench.translate(Choice(store.ngram, store.knn_config, family.key_pass))
        _try_similar(
            bench, family, KNNConfig(scope="similar" if store.knn_config.scope == "similar" else None)
        )
        if len(store) <= _MAX_ENTRIES_TO_KEY or any(part.has_keys for part in store.contents.parts):
            _try_all(bench)
        else:
            report("Not trying the scope all, since the store is large and has no keys.")

    scores, _ = compare(make_bleu(store.tgt_lang), list(bench.texts.values()), references)
    trials = [Trial(choice, *score) for choice, score in zip(bench.texts, scores, strict=True)]
    return _winner(trials), trials


class _Bench:
    """The validation pairs, the store without them under each kind of key, and the translations so far."""

    def __init__(
        self,
        model: PreTrainedModel,
        tokenizer: PreTrainedTokenizerBase,
        store: Store,
        pairs: Sequence[tuple[str, str]],
        scratch: Path,
        report: Callable[[str], None],
        options: dict[str, Any],
    ) -> None:
        self._model, self._tokenizer, self._pairs = model, tokenizer, pairs
        self._scratch, self._report, self._options = scratch, report, options
        self._sources, references = zip(*pairs, strict=True)
        self._bleu = partial(make_bleu(store.tgt_lang).corpus_score, references=[references])
        unset = Store(replace(store.contents, knn_config=KNNConfig()))
        self.whole = variant(unset, store.ngram, scratch, set(map(canonical, self._sources)))
        if not len(self.whole):
            raise ValueError("Every entry of the store is a validation pair, so nothing is left to search.")
        self.store = cache(self._store)
        self.texts: dict[Choice, list[str]] = {}

    def translate(self, choice: Choice) -> None:
        if all(choice.resolved() != other.resolved() for other in self.texts):
            self._report(f"Translating with {choice}.")
            setup = Setup.of(self._model, self._tokenizer, memory=self.store(choice.ngram, choice.key_pass))
            self.texts[choice] = run_pipeline(
                setup, self._sources, knn_config=choice.config, **self._options
            ).texts

    def leader(self) -> Choice:
        return max(self.texts, key=lambda choice: self._bleu(self.texts[choice]).score)

    def likeliest(self, ngrams: Sequence[int], key_pass: str | None, defaults: KNNConfig) -> list[Choice]:
        """The likeliest settings for each n, gated and not, with the likeliest of all first."""
        self._report(f"Searching once along {len(self._pairs)} pairs.")
        stores, widest = [self.store(n, key_pass) for n in ngrams], replace(defaults, k=max(KS), gate=False)
        forced, leaders = force_store(self._model, self._pairs, stores, widest), {}
        for (ngram, found), gate in product(zip(ngrams, forced, strict=True), (True, False)):
            scored = {config: likelihood(found, config) for config in _grid(defaults, gate, found.unit)}
            best = max(scored, key=scored.__getitem__)
            leaders[Choice(ngram, best, key_pass)] = scored[best]
        return sorted(leaders, key=lambda choice: -leaders[choice])

    def count_keys(self) -> int:
        codec = self.whole.retriever_for(self._model).codec
        parts = self.whole.contents.parts
        return sum(
            part.key_count or sum(map(len, codec.encode_targets([entry.target for entry in part.entries])))
            for part in parts
        )

    def _store(self, ngram: int, key_pass: str | None) -> Store:
        family = self.whole.retriever_for(self._model).maker.family
        if key_pass == family.key_pass:
            return variant(self.whole, ngram, self._scratch)
        parts = text_parts(list(self.whole), False)
        keying = family.keyed_by(key_pass).keying(self._model)
        return Store(replace(self.whole.contents, ngram=ngram, keying=keying, parts=parts, index=None))


def _try_similar(bench: _Bench, family: Family, defaults: KNNConfig) -> None:
    """Try the defaults, with each kind of key, and then the likeliest few settings for the best kind."""
    for key_pass in KEY_PASSES if family.is_parallel else [None]:
        bench.translate(Choice(family.default_ngram, defaults, key_pass))
    ngrams = sorted({bench.whole.ngram, *range(1, 5 if family.is_parallel else 4)})
    choices = bench.likeliest(ngrams, bench.leader().key_pass, defaults)[:_SHORTLIST]
    if not family.is_parallel:  # teacher forcing cannot judge the beam update
        first = choices[0]
        switched = not resolve(first.config, first.ngram).beam_update
        choices.append(first._replace(config=replace(first.config, beam_update=switched)))
    for choice in choices:
        bench.translate(choice)


def _try_all(bench: _Bench) -> None:
    """Try the best keys so far under the scope all, and then more thorough searches than the index's own."""
    ngram, _, key_pass = bench.leader()
    choice = bench.likeliest([ngram], key_pass, KNNConfig(scope="all"))[0]
    bench.translate(choice)
    if (keys := bench.count_keys()) > index.EXACT_SEARCH_LIMIT:
        bench.translate(choice._replace(config=replace(choice.config, probes=4 * DEFAULT_PROBES)))
        if keys <= _MAX_EXACT_KEYS:
            bench.translate(choice._replace(config=replace(choice.config, exact=True)))


def apply(choice: Choice, model: PreTrainedModel, tokenizer: PreTrainedTokenizerBase, folder: Path) -> None:
    """Save `choice` with the store in `folder`. Another kind of key needs a new build."""
    store = Store.load(folder)
    key_pass = store.retriever_for(model).maker.family.key_pass
    lacks_keys = choice.config.scope == "all" and not all(part.has_keys for part in store.contents.parts)
    if (choice.ngram, choice.key_pass or key_pass) == (store.ngram, key_pass) and not lacks_keys:
        store.configure(choice.config)
        return
    same = {
        name: getattr(store.contents, name) for name in ("src_lang", "tgt_lang", "prefix", "keep_duplicates")
    }
    Store.build(
        model,
        tokenizer,
        folder,
        ngram=choice.ngram,
        key_pass=choice.key_pass or key_pass,
        knn_config=choice.config,
        output_dir=folder,
        **same,
    )


def _winner(trials: Sequence[Trial]) -> Choice:
    """The best choice that beats the store's own significantly, or else that one."""
    # On a few hundred pairs, the best of several near-equal settings is mostly luck.
    own, *others = trials
    better = [t for t in others if t.bleu > own.bleu and t.p is not None and t.p < SIGNIFICANCE]
    return max(better, key=lambda trial: trial.bleu, default=own).choice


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
