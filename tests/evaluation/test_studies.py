"""The studies' own search and beam search must give what the package gives."""

import gzip
import json

import pytest
import torch

from hf_nar import Datastore, KNNConfig
from hf_nar.evaluation.systems import run_bare
from hf_nar.families.codec import Codec
from recipes.studies import beam
from recipes.studies.report import with_table
from recipes.studies.study import Study
from recipes.studies.table import ClusteredTable, Layout, States, Table
from tests.tiny import LANGUAGES, PAIRS, toy_pairs

SOURCES = [source for source, _ in toy_pairs(6, seed=1)]


@pytest.mark.parametrize("n", [1, 3])
def test_the_studies_beam_search_equals_the_logits_processor_under_generate(stock, n, monkeypatch):
    model, tokenizer = stock("marian")
    codec = Codec(model, tokenizer, **LANGUAGES)
    monkeypatch.setattr(beam, "max_tokens", lambda _: 14)
    single, pooled = (Datastore.build(model, tokenizer, PAIRS, **LANGUAGES, ngram=size) for size in (1, n))
    table = Table(States.of(single.inner, model.device), Layout(n), span=max(n, 2))
    grid = [beam.Mixing(), beam.Mixing(4, 0.7, 5.0), beam.Mixing(8, 0.5, 2.0), beam.Mixing(8, 0.5, 2.0, 1.0)]
    configs = [KNNConfig("all", *mixing[:3], beam_update=bool(mixing.update)) for mixing in grid]
    search = {"num_beams": beam.BEAMS, "early_stopping": True, "max_length": 15}
    expected = [
        run_bare(model, codec, SOURCES, 8, pooled.inner, config, **search).texts for config in configs
    ]
    assert len(set(map(tuple, expected))) == len(grid)
    assert beam.translate(model, codec, table, SOURCES, grid) == expected


def test_search_by_blocks_is_exact_under_each_reading_of_the_keys():
    generator = torch.Generator().manual_seed(0)
    vectors, positions = torch.randn(1500, 8, generator=generator), torch.arange(1500) % 5
    now, before = torch.randn(2, 20, 8, generator=generator)
    earlier = vectors.roll(1, dims=0) * (positions > 0)[:, None]
    weighted = 0.7 * torch.cdist(now, vectors) ** 2 + 0.3 * torch.cdist(before, earlier) ** 2
    whole = (torch.cdist(now + before, vectors + earlier) ** 2 / 4).masked_fill(positions == 0, torch.inf)
    for layout, distances in ((Layout(2, (0.7, 0.3)), weighted), (Layout(2, whole=True), whole)):
        table = Table(States(vectors, torch.arange(1500), positions), layout, span=1)
        found, tokens = table.search([now, before], torch.ones(20, dtype=torch.long), k=4)
        expected = distances.topk(4, largest=False)
        assert torch.equal(tokens[..., 0], expected.indices)
        assert torch.allclose(found, expected.values, atol=1e-3)


def test_clustered_search_is_exact_when_it_probes_every_cluster():
    generator = torch.Generator().manual_seed(0)
    states = States(torch.randn(1500, 8, generator=generator), torch.arange(1500), torch.arange(1500) % 5)
    query = list(torch.randn(2, 50, 8, generator=generator)), torch.ones(50, dtype=torch.long), 4
    keys = states, Layout(2, whole=True), 2
    exact = Table(*keys).search(*query)[1]
    assert torch.equal(ClusteredTable(*keys, probes=3).search(*query)[1], exact)
    assert not torch.equal(ClusteredTable(*keys, probes=1).search(*query)[1], exact)


def test_a_table_replaces_the_one_after_its_marker_and_nothing_else():
    page = "<!-- table: a -->\n\nText\n\n<!-- table: b -->\n\n| b |\n"
    filled = "<!-- table: a -->\n\n| new |\n\nText\n\n<!-- table: b -->\n\n| b |\n"
    assert with_table(page, "a", "| new |") == filled
    assert with_table(with_table(page, "a", "| old |\n| rows |"), "a", "| new |") == filled


def test_a_memory_of_matches_is_chosen_by_the_sources_alone(tmp_path):
    memory = [
        ("open the file", "öffnen"),
        ("a red dog", "Hund"),
        ("quit", "beenden"),
        ("print it", "drucken"),
    ]
    splits = {"train": memory, "validation": [("print all", "quit")], "test": [("open a file", "beenden")]}
    (tmp_path / "corpus").mkdir()
    for split, pairs in splits.items():
        lines = "\n".join(map(json.dumps, pairs))
        (tmp_path / "corpus" / f"{split}.jsonl.gz").write_bytes(gzip.compress(lines.encode()))
    study = Study(tmp_path, tmp_path, tmp_path, "", "", "", matches=1)
    assert study.pairs("corpus", "train") == [memory[0], memory[3]]
