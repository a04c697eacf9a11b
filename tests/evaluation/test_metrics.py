import json
import math
import sys
from functools import partial

import evaluate
import pytest
import torch
from evaluate.loading import init_dynamic_modules
from sacrebleu.metrics import BLEU
from transformers import GPT2Config, GPT2LMHeadModel

from hf_nar.evaluation import metrics
from hf_nar.evaluation.contrastive import read_contrastive
from hf_nar.evaluation.matches import best_matches
from hf_nar.evaluation.scores import compare, make_bleu, sign_test
from hf_nar.retrieval.memory import TranslationMemory
from hf_nar.text.entries import Entry
from tests.tiny import toy_pairs, word_tokenizer

TEXTS = [target for _, target in toy_pairs(30, lengths=(5, 8))]


def test_repeats_are_split_by_the_length_of_the_reference():
    result = metrics.Repeats().compute(
        predictions=[list("aaab"), list("abab"), list("ccdd"), []],
        references=[list("ab"), list("ab"), list("abc"), list("a")],
        long_from=3,
    )
    assert result["counts"] == [2, 0, 2, 0]
    assert (result["repeats"], result["repeats_short"], result["repeats_long"]) == (1, 2 / 3, 2)
    assert result["repetition_ratio"] == 4 / 12


def test_metrics_take_batches_and_combine_as_evaluate_s_own_do():
    passes = evaluate.combine([metrics.MeanPasses()])
    passes.add_batch(predictions=torch.tensor([2, 4]))
    passes.add_batch(predictions=[9])
    assert passes.compute() == {"mean_passes": 5}


def test_repeats_take_padded_ids_and_texts():
    ids = {"predictions": torch.tensor([[7, 7, 2, 1, 1], [5, 6, 6, 6, 2]]), "references": [[5, -100], [5, 6]]}
    result = metrics.Repeats().compute(**ids, pad_token_id=1, long_from=2)
    assert (result["counts"], result["repetition_ratio"], result["repeats_long"]) == ([1, 2], 3 / 8, 2)
    one_by_one = metrics.Repeats()
    one_by_one.add(prediction="the the dog", reference="the dog")
    assert one_by_one.compute()["counts"] == [1]


def test_metrics_load_by_path_and_combine_with_each_its_own_arguments(tmp_path, monkeypatch):
    monkeypatch.setattr(
        evaluate.loading, "init_dynamic_modules", partial(init_dynamic_modules, "ours", tmp_path)
    )
    monkeypatch.setattr(sys, "path", list(sys.path))
    for name in metrics.__all__:
        kind = getattr(metrics, name)
        assert type(evaluate.load(kind.script(), cache_dir=tmp_path)) is kind
    both = evaluate.combine([metrics.Repeats(), metrics.BleuByLength()])
    texts = {"predictions": ["a a b c d"], "references": ["a a b c d"], "sources": ["x y"]}
    result = both.compute(**texts, edges=[5], long_from=2)
    assert (result["repeats_long"], result["bleu_by_length"]["1-4"]["bleu"]) == (1, pytest.approx(100))
    with pytest.raises(TypeError, match="edge"):
        both.compute(**texts, edge=[5])


def test_accuracies():
    found = {"predictions": [[1, 2, 3], [4, -1, -1]], "references": [3, 4]}
    assert [metrics.RetrievalAccuracy().compute(**found, k=k)["retrieval_accuracy"] for k in (2, 3)] == [
        0.5,
        1,
    ]
    scores = [[-1.0, -2.0, -3.0], [-2.0, -3.0, -1.0], [-1.0, -1.0]]
    assert metrics.ContrastiveAccuracy().compute(predictions=scores)["correct"] == [True, False, False]


def test_perplexity_is_the_model_s_own_loss_whatever_the_batch():
    torch.manual_seed(0)
    tokenizer = word_tokenizer()
    size = {"n_embd": 8, "n_layer": 1, "n_head": 1, "n_positions": 12, "initializer_range": 0.5}
    model = GPT2LMHeadModel(GPT2Config(vocab_size=len(tokenizer), bos_token_id=0, eos_token_id=2, **size))
    result = metrics.Perplexity().compute(predictions=[*TEXTS[:3], ""], model=model, tokenizer=tokenizer)
    rows = [torch.tensor([[0, *tokenizer(text).input_ids[:-1]]]) for text in TEXTS[:3]]
    losses = [model.eval()(row, labels=row).loss.item() for row in rows]
    assert result["perplexities"] == [*(pytest.approx(math.exp(loss), rel=1e-4) for loss in losses), None]
    lengths = torch.tensor([row.shape[1] - 1.0 for row in rows])
    assert math.log(result["perplexity"]) == pytest.approx(
        float(torch.tensor(losses) @ lengths / lengths.sum()), 1e-4
    )
    with pytest.raises(ValueError, match="Text 2 is over the model's 12 tokens"):
        metrics.Perplexity().compute(predictions=["rot", "rot " * 12], model=model, tokenizer=tokenizer)


def test_bleu_by_length_scores_each_group_alone():
    predictions = [TEXTS[0], TEXTS[1] + " rot", TEXTS[2]]
    result = metrics.BleuByLength().compute(
        predictions=predictions, references=TEXTS[:3], sources=["a b", "a b c", "a"], edges=(3, 6)
    )
    assert result["bleu_by_length"] == {
        "1-2": {"sentences": 2, "bleu": pytest.approx(100)},
        "3-5": {"sentences": 1, "bleu": BLEU().corpus_score(predictions[1:2], [TEXTS[1:2]]).score},
    }


@pytest.mark.parametrize(
    ("language", "asked", "used"),
    [("de", None, "13a"), ("zh-CN", None, "zh"), ("zho_Hans", None, "zh"), ("de", "moses", "moses")],
)
def test_the_signature_names_the_tokenizer_that_the_language_needs(language, asked, used):
    assert f"|tok:{used}|" in compare(make_bleu(language, asked), [TEXTS[:2]], TEXTS[:2])[1]


def test_the_bootstrap_tells_a_real_difference_from_luck_and_from_none():
    worse = [text.rsplit(" ", 1)[0] for text in TEXTS]
    scores, _ = compare(make_bleu("de"), [worse, TEXTS, [TEXTS[0], *worse[1:]], worse], TEXTS)
    assert scores[0].p is None
    assert scores[1].p < 0.01 < 0.05 < scores[2].p < scores[3].p == 1


def test_the_sign_test_is_exact():
    assert sign_test([1] * 9 + [0, 5], [0] * 9 + [1, 5]) == 2 * 11 / 1024
    assert sign_test([1, 1], [1, 1]) == sign_test([1, 0], [0, 1]) == 1


def test_only_the_same_text_is_a_full_match():
    memory = TranslationMemory([Entry("1", "a b c d", "near"), Entry("2", "a b x y", "far")])
    assert best_matches(memory, ["a b c d", "A b c d", "a b c e", "x", "z"]) == [
        ("100%", "near"), ("95-99%", "near"), ("75-84%", "near"), ("0-49%", "far"), ("0-49%", ""),
    ]  # fmt: skip


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("{", "line 1"),
        ({"source": "a"}, "must be a JSON list"),
        ([{"source": "a", "reference": "b"}], "Item 1 needs"),
        ([{"source": "a", "reference": None, "errors": []}], "Item 1 needs"),
        ([{"source": "a", "reference": "b", "errors": []}], "No item has"),
    ],
)
def test_a_faulty_contrastive_file_is_named_with_its_fault(tmp_path, content, message):
    (tmp_path / "items.json").write_text(content if isinstance(content, str) else json.dumps(content))
    with pytest.raises(ValueError, match=f"items.json: .*{message}"):
        read_contrastive(tmp_path / "items.json")


def test_mucow_s_own_file_is_read(shared_data):
    items = read_contrastive(shared_data / "contrastive" / "lv-en.mucow.scoring.json")
    assert (len(items), sum(len(item.contrastives) for item in items)) == (139, 179)
