"""n-gram kNN-MT with a GLAT: the paper's rows, the other readings of its second pass, and the defaults."""

import time
from collections import defaultdict
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import torch
from transformers import PreTrainedModel

from hf_nar.cli.main import main as hf_nar
from hf_nar.evaluation.forcing import Forced, force
from hf_nar.evaluation.scores import make_bleu
from hf_nar.evaluation.systems import run_bare
from hf_nar.evaluation.tuning import temperatures
from hf_nar.families.batching import batches_by_length, pad_rows
from hf_nar.families.codec import Codec
from hf_nar.families.forcing import Pairs
from hf_nar.generation.masks import stray_repeats
from hf_nar.generation.two_pass import last_log_probs, mix_windows, second_pass
from hf_nar.modeling.family import forced_canvas
from hf_nar.pipeline.setup import Setup
from hf_nar.retrieval.votes import Votes

from .study import LANGUAGES, Study, load
from .table import ClusteredTable, Layout, States, Table

SETTINGS = ("adaptation", "general")
TOP_K = 8  # of the retrieval accuracy
_KS, _WEIGHTS = (8, 32), (0.3, 0.5, 0.7, 0.9)
_TOKENS_PER_BATCH = 8192
_BATCH_SIZE = 250


class Reading(NamedTuple):
    """Each names a pass: the `first`, or a `second` over the hypothesis, or one over the `reference`."""

    ngram: int
    keys: str = "second"
    queries: str = "second"
    probabilities: str = "first"


READINGS = {
    **{f"n={n}, two passes": Reading(n) for n in (1, 2, 3, 4)},
    **{f"n={n}, one pass": Reading(n, "first", "first") for n in (1, 2, 3, 4)},
    "n=2, two passes, keys from the reference": Reading(2, keys="reference"),
    "n=2, two passes, second pass's probabilities": Reading(2, probabilities="second"),
}


class _Draft(NamedTuple):
    """A batch decoded without the memory."""

    numbers: list[int]
    sources: list[str]
    free: torch.Tensor
    real: torch.Tensor
    states: dict[str, torch.Tensor]
    log_probs: dict[str, torch.Tensor]


def model_name(study: Study, setting: str) -> str:
    """The memory is multi30k in both: new to the one model, and the other's own training data."""
    return study.shipped_glat if setting == "adaptation" else str(study.models / "multi30k-glat")


@torch.no_grad()
def rows(study: Study, job: str, setting: str) -> None:
    """Each row's k, weight and temperature have the best validation BLEU of a grid."""
    model, codec = load(model_name(study, setting))
    splits = {split: study.sides("multi30k", split) for split in ("validation", "test")}
    drafts = {split: list(_drafts(model, codec, sources)) for split, (sources, _) in splits.items()}
    bleu = make_bleu("de")

    def own_texts(split: str, kind: str) -> list[str]:
        return _texts(codec, drafts[split], [draft.log_probs[kind].argmax(-1) for draft in drafts[split]])

    for name, kind in (("none, one pass", "first"), ("none, two passes", "second")):
        study.save(job, name, texts=own_texts("test", kind), validation_texts=own_texts("validation", kind))

    memory = study.pairs("multi30k", "train")
    states = _memory_states(model, codec, memory)
    for name, reading in READINGS.items():
        started = time.perf_counter()
        keys = states[reading.keys], Layout(reading.ngram), reading.ngram
        table = ClusteredTable(*keys, study.probes) if study.probes else Table(*keys)
        grid = list(product(_KS, _WEIGHTS, temperatures(table.unit)[1:]))
        outputs = _translate(codec, table, drafts["validation"], reading, grid)
        scores = [bleu.corpus_score(texts, [splits["validation"][1]]).score for texts in outputs]
        best = scores.index(max(scores))
        (texts,) = _translate(codec, table, drafts["test"], reading, [grid[best]])
        run = partial(_forced_pass, model, reading.queries)
        (forced,) = force(
            model, codec, study.pairs("multi30k", "test"), [partial(table.lookup, k=TOP_K)], run
        )
        study.save(
            job,
            name,
            texts=texts,
            validation_texts=outputs[best],
            settings=grid[best],
            hits=_hits(forced),
            seconds=time.perf_counter() - started,
        )


@torch.no_grad()
def defaults(study: Study, job: str) -> None:
    """The shipped GLAT untuned, with whole memories: of a new domain, and of its own training pairs."""
    (model, codec), done = load(study.shipped_glat), study.rows(job)
    with TemporaryDirectory() as scratch:
        source, target = Path(scratch, "en.txt"), Path(scratch, "de.txt")
        source.write_text(
            "".join(f"{text}\n" for text in study.sides("multi30k", "test")[0]), encoding="utf-8"
        )
        command = [
            "translate",
            "--no-fast",
            source,
            "-o",
            target,
            "--model",
            study.shipped_glat,
            "--src",
            "en",
            "--tgt",
            "de",
        ]
        for name, memory in (("none", []), ("default", ["--memory", study.path("multi30k", "train")])):
            if f"multi30k: {name}" in done:
                continue
            if hf_nar(list(map(str, command + memory))):
                raise RuntimeError("Translating failed.")
            study.save(job, f"multi30k: {name}", texts=target.read_text(encoding="utf-8").splitlines())

    sources = study.sides("tatoeba", "test")[0]
    store = Setup.of(model, codec.tokenizer, **LANGUAGES, memory=study.path("tatoeba", "train")).store
    study.save(job, "tatoeba: none, two passes", texts=_twice(model, codec, sources))
    for name, used in (("none", None), ("default", store)):
        study.save(job, f"tatoeba: {name}", texts=run_bare(model, codec, sources, _BATCH_SIZE, used).texts)


def _twice(model: PreTrainedModel, codec: Codec, sources: Sequence[str]) -> list[str]:
    """The second pass's own tokens, with duplicates removed as the checkpoint has them removed."""
    drafts, encoded = list(_drafts(model, codec, sources)), codec.encode_sources(sources)
    chosen: list[tuple[int, list[int]]] = []
    for draft in drafts:
        input_ids, _ = pad_rows(
            [encoded[i] for i in draft.numbers], codec.tokenizer.pad_token_id, model.device
        )
        tokens = draft.log_probs["second"].argmax(dim=-1)
        kept = draft.free & ~stray_repeats(tokens, draft.free, input_ids)
        chosen += zip(
            draft.numbers, (row[keep].tolist() for row, keep in zip(tokens, kept, strict=True)), strict=True
        )
    return [codec.decode_target(tokens) for _, tokens in sorted(chosen)]


def _hits(forced: Forced) -> list[tuple[int, int]]:
    """For each sentence, its tokens that one of their nearest neighbours has, and all its tokens."""
    hits = defaultdict(list)
    for pair, found, token in zip(*forced.retrieved(), strict=True):
        hits[pair].append(token in found[:TOP_K])
    return [(sum(hits[pair]), len(hits[pair])) for pair in sorted(hits)]


def _drafts(model: PreTrainedModel, codec: Codec, sources: Sequence[str]) -> Iterator[_Draft]:
    encoded, pad_id = codec.encode_sources(sources), codec.tokenizer.pad_token_id
    for batch in batches_by_length([len(row) for row in encoded], _TOKENS_PER_BATCH):
        input_ids, mask = pad_rows([encoded[i] for i in batch], pad_id, model.device)
        hypotheses = model.generate(input_ids, attention_mask=mask, remove_duplicates=False)
        source, canvas = forced_canvas(model, input_ids, mask, hypotheses)
        assert canvas.states is not None
        states = {"first": canvas.states, "second": second_pass(model, source, canvas)}
        log_probs = {}
        for kind, canvas.states in states.items():
            log_probs[kind] = last_log_probs(model, canvas)
        yield _Draft(batch, [sources[i] for i in batch], canvas.free, hypotheses != pad_id, states, log_probs)


def _memory_states(model: PreTrainedModel, codec: Codec, pairs: list[tuple[str, str]]) -> dict[str, States]:
    sources, targets = (
        codec.encode_sources([s for s, _ in pairs]),
        codec.encode_targets([t for _, t in pairs]),
    )
    lengths = [max(map(len, sides)) for sides in zip(sources, targets, strict=True)]
    pieces = []
    for batch in batches_by_length(lengths, _TOKENS_PER_BATCH):
        input_ids, mask = pad_rows([sources[i] for i in batch], codec.tokenizer.pad_token_id, model.device)
        labels, real = pad_rows([targets[i] for i in batch], codec.tokenizer.pad_token_id, model.device)
        source, canvas = forced_canvas(model, input_ids, mask, labels)
        assert canvas.states is not None
        kinds = canvas.states, second_pass(model, source, canvas), model.decode(labels, real, source)
        pieces.append([*(states[real].half() for states in kinds), labels[real], real.nonzero()[:, 1]])
    *vectors, tokens, positions = (torch.cat(column) for column in zip(*pieces, strict=True))
    names = ("first", "second", "reference")
    return {name: States(kind, tokens, positions) for name, kind in zip(names, vectors, strict=True)}


def _forced_pass(model: PreTrainedModel, kind: str, pairs: Pairs) -> tuple[torch.Tensor, torch.Tensor]:
    source, canvas = forced_canvas(model, pairs.input_ids, pairs.attention_mask, pairs.labels)
    assert canvas.states is not None
    states = canvas.states if kind == "first" else second_pass(model, source, canvas)
    return states, last_log_probs(model, canvas)


def _translate(
    codec: Codec, table: Table, drafts: list[_Draft], reading: Reading, grid: list[tuple[int, float, float]]
) -> list[list[str]]:
    """One search serves the whole grid of k, weight and temperature."""
    chosen: list[list[torch.Tensor]] = [[] for _ in grid]
    for draft in drafts:
        log_probs = draft.log_probs[reading.probabilities]
        likeliest = log_probs.argmax(dim=-1)
        distances, ngrams, *_ = table.lookup(
            draft.sources, draft.states[reading.queries], max(_KS)
        ).neighbours
        distances = distances.masked_fill(log_probs.gather(-1, ngrams[..., 0]).isneginf(), torch.inf)
        for tokens, (k, weight, temperature) in zip(chosen, grid, strict=True):
            shares = (-distances[..., :k] / temperature).softmax(dim=-1).nan_to_num(0.0)
            votes = Votes(shares, weight * shares.sum(dim=-1, keepdim=True))
            tokens.append(mix_windows(log_probs, likeliest, draft.real, ngrams[:, :, :k], votes).best()[1])
    return [_texts(codec, drafts, tokens) for tokens in chosen]


def _texts(codec: Codec, drafts: list[_Draft], tokens: list[torch.Tensor]) -> list[str]:
    texts: dict[int, str] = {}
    for draft, batch in zip(drafts, tokens, strict=True):
        ended = batch.masked_fill(~draft.free, codec.end_id).tolist()
        texts.update(zip(draft.numbers, map(codec.decode_target, ended), strict=True))
    return [texts[number] for number in sorted(texts)]
