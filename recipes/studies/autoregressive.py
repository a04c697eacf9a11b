"""n-gram kNN-MT with a stock model, as in the paper: every key searched, one fixed weight."""

import time
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from itertools import product
from typing import Any

from hf_nar import KNNConfig
from hf_nar.evaluation.contrastive import read_contrastive
from hf_nar.evaluation.forcing import Forced, force, store_lookup
from hf_nar.evaluation.scores import make_bleu
from hf_nar.evaluation.tuning import FIXED_WEIGHTS, KS, likelihood, temperatures
from hf_nar.retrieval.config import resolve

from .beam import Mixing, translate
from .study import Study, load, stock_store
from .table import Layout, States, Table

WORD_SENSES = "contrastive/en-de.mucow.derived.json.gz"
_UPDATES: dict[str, dict[str, Any]] = {
    "no update": {},
    "update": {"update": 1.0},
    "update from raw": {"update": 1.0, "raw": True},
    "update at 0.3": {"update": 0.3},
}
# Each is a layout of the keys, and the updates that it is tried with.
PAPER_ROWS = {f"n={n}": (Layout(n), ("no update", "update")) for n in (1, 2, 3)}
OTHER_READINGS = {
    "n=2": (Layout(2), ("update from raw", "update at 0.3")),
    "n=2 weighted 0.7 and 0.3": (Layout(2, (0.7, 0.3)), ("no update", "update at 0.3")),
    "n=2 concatenated": (Layout(2, (0.5, 0.5)), ("no update", "update")),
    "n=2 whole n-grams only": (Layout(2, whole=True), ("no update", "update")),
}


def likeliest(forced: Forced) -> tuple[int, float, float]:
    """The k, weight and temperature under which the references are likeliest."""
    grid = product(KS, FIXED_WEIGHTS, temperatures(forced.unit))
    return max(grid, key=lambda point: likelihood(forced, KNNConfig("all", *point)))


def readings(study: Study, job: str, corpus: str, rows: Mapping[str, tuple[Layout, tuple[str, ...]]]) -> None:
    """Each row is tuned on the validation pairs, and then translates the test pairs."""
    model, codec = load(study.stock_model)
    states = States.of(stock_store(study, corpus)[0], model.device)
    sources, _ = study.sides(corpus, "test")
    validation, done = study.pairs(corpus, "validation"), study.rows(job)
    if rows is PAPER_ROWS and "none" not in done:
        study.save(job, "none", texts=translate(model, codec, None, sources, [Mixing()])[0])

    for name, (layout, updates) in rows.items():
        if f"{name}, {updates[-1]}" in done:
            continue
        started = time.perf_counter()
        table = Table(states, layout, span=max(layout.ngram, 2))
        decode = partial(translate, model, codec, table)
        (forced,) = force(model, codec, validation, [partial(table.lookup, k=max(KS))])
        point = likeliest(forced)
        mixings = [Mixing(*point, **_UPDATES[update]) for update in updates]
        mixings = _confirmed(decode, mixings, validation) if study.confirm else mixings
        for update, mixing, texts in zip(updates, mixings, decode(sources, mixings), strict=True):
            study.save(
                job,
                f"{name}, {update}",
                texts=texts,
                settings=mixing._asdict(),
                likelihood=likelihood(forced, KNNConfig("all", *point)),
                seconds=time.perf_counter() - started,
            )
        del table, decode


def _confirmed(
    decode: Callable[[Sequence[str], Sequence[Mixing]], list[list[str]]],
    mixings: list[Mixing],
    validation: list[tuple[str, str]],
) -> list[Mixing]:
    """For each of `mixings`, whichever of it and three near it has the best BLEU."""
    sources, references = zip(*validation, strict=True)
    groups = [
        [
            own,
            own._replace(weight=round(own.weight * 0.6, 2)),
            own._replace(weight=round(min(own.weight + 0.2, 0.95), 2)),
            own._replace(weight=round(min(own.weight + 0.1, 0.95), 2), temperature=own.temperature / 3),
        ]
        for own in mixings
    ]
    grid, bleu = [mixing for group in groups for mixing in group], make_bleu("de")
    scores = [bleu.corpus_score(texts, [references]).score for texts in decode(sources, grid)]
    return [max(group, key=lambda mixing: scores[grid.index(mixing)]) for group in groups]


def word_senses(study: Study, job: str) -> None:
    """A general memory, tatoeba, stands in for the paper's training data."""
    model, codec = load(study.stock_model)
    store = study.store(model, codec, "tatoeba")
    known = {entry.source for entry in store}
    items = [item for item in read_contrastive(study.data / WORD_SENSES) if item.source not in known]
    pairs = [pair for item in items[: study.limit] for pair in item.pairs]
    counts = [len(item.pairs) for item in items[: study.limit]]
    states = States.of(store, model.device)
    for n in (1, 2, 3):
        table = Table(states, Layout(n), span=n)
        lookup = partial(table.lookup, k=max(KS))
        point = likeliest(force(model, codec, study.pairs("tatoeba", "validation"), [lookup])[0])
        (forced,) = force(model, codec, pairs, [partial(table.lookup, k=point[0])])
        if n == 1:
            study.save(job, "none", scores=forced.totals(), counts=counts)
        scores = forced.totals(resolve(KNNConfig("all", *point), n))
        study.save(job, f"n={n}", scores=scores, counts=counts, settings=point)
        del table, lookup
    defaults = store.settings(None)
    (forced,) = force(model, codec, pairs, [store_lookup(store, model, defaults)])
    study.save(job, "default", scores=forced.totals(defaults), counts=counts)
