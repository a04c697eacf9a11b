import copy
import gc
import pickle

import pytest
import torch
from transformers import AutoModelForSeq2SeqLM

from hf_nar import CMLMForConditionalGeneration, Datastore, KNNConfig
from hf_nar.fast import parallel as fast
from hf_nar.fast.cpu.graph import Graph
from hf_nar.generation.two_pass import last_log_probs, second_pass
from hf_nar.modeling.family import forced_canvas
from hf_nar.modeling.layers import Attention
from tests.generation.test_parallel import batch, random_sources, sentences
from tests.tiny import LANGUAGES, PAIRS, PARALLEL_FAMILIES, parallel_model, word_tokenizer

INPUTS = batch(random_sources(0))
AS_T5 = {
    "rms_norm": True, "gated_ffn": True, "relative_reach": 3, "head_dim": 4, "shift_token_id": 0,
    "soft_copy": True, "count_from_end": True, "output_bias": True,
}  # fmt: skip
MODELS = [
    *((family, {}) for family in PARALLEL_FAMILIES),
    ("cmlm", AS_T5),
    ("cmlm", {"layout": "mask_predict", "length_classes": 20, "normalize_before": False}),
    ("glat", {"layout": "fairseq", "length_classes": 20}),
    ("disco", {"layout": "disco", "length_classes": 20, "normalize_before": False}),
    ("ccan", {"local_layers": [1], "activation_function": "relu", "normalize_embedding": True}),
]


def relative_error(engine, model, device="cpu"):
    """Of the states of one pass, over rows of many lengths."""
    ids = INPUTS["input_ids"].to(device)
    tokens, real = ids.flip(0), ids != model.config.pad_token_id
    visible = (tokens % 3 == 0) | (tokens == model.config.eos_token_id)
    if model.config.model_type == "disco":
        visible = visible[:, None].expand(-1, tokens.shape[1], -1).tril()
    with torch.no_grad():
        found, exact = (
            runner.decode(tokens, visible, runner.encode(ids, real))[real.flip(0)]
            for runner in (engine, model)
        )
    return float((found - exact).norm() / exact.norm())


def fast_scores(model):
    return model.generate(**INPUTS, fast=True, return_dict_in_generate=True).sequences_scores.tolist()


@pytest.mark.parametrize(("family", "settings"), MODELS)
@pytest.mark.parametrize("engine", ["int8", "half, padded as for graphs"])
def test_each_engine_computes_nearly_what_the_model_does(family, settings, engine, monkeypatch):
    model = parallel_model(family, init_std=0.15, **settings)
    monkeypatch.setattr(fast, "Graphed", lambda function: function)
    kind = fast.CpuEngine if engine.startswith("int8") else fast.CudaEngine
    assert 0 < relative_error(kind(model), model) < 0.03


@pytest.mark.parametrize(("family", "settings"), MODELS)
def test_with_exact_products_it_decodes_as_the_model_does(family, settings, monkeypatch):
    def exact_product(graph, states, linear, norm=None, **_):
        graph._product_sizes.append(1)
        states = graph.norm(states, norm) if norm else states
        result = graph.run("MatMul", states, graph.constant(torch.cat(linear.matrices).T))
        return result if linear.bias is None else graph.run("Add", result, graph.constant(linear.bias))

    def exact_products(graph, states, first, last, norm):
        return exact_product(graph, graph.run("Relu", exact_product(graph, states, first, norm)), last)

    monkeypatch.setattr(Graph, "product", exact_product)
    monkeypatch.setattr(Graph, "rectified_products", exact_products)
    monkeypatch.setattr("hf_nar.fast.cpu.parallel.TOKENS_AT_ONCE", 12)
    model = parallel_model(family, **settings)
    options = {"length_beam_size": 1, "decoding": model.decodings[-1] if family == "disco" else None}
    for side in ("left", "right"):
        inputs = batch(random_sources(1), side) | options
        assert torch.equal(model.generate(**inputs, fast=True), model.generate(**inputs))


class _Inattentive(Attention):
    def attend(self, queries, attended, allowed):
        return super().attend(queries * 0, attended, allowed)


class _OwnAttention(CMLMForConditionalGeneration):
    def _cross_attention(self, layer):
        return _Inattentive(self.config)


class _OwnStates(CMLMForConditionalGeneration):
    def _add_modules(self):
        self.extra = torch.nn.Linear(16, 16)

    def decode(self, tokens, visible, source):
        return super().decode(tokens, visible, source) @ self.extra.weight


class _Hooked(CMLMForConditionalGeneration):
    def _add_modules(self):
        self.encoder.layers[0].contract.register_forward_hook(lambda _, __, result: -9 * result)


@pytest.mark.parametrize(
    ("kind", "in_graphs"),
    [(_OwnAttention, ["encoder"]), (_OwnStates, ["encoder", "decoder"]), (_Hooked, ["decoder"])],
)
def test_a_users_own_class_gives_its_own_results(kind, in_graphs):
    model = kind(parallel_model("cmlm", init_std=0.15).config).eval()
    assert list(model.plain_weights()) == in_graphs
    assert 0 < relative_error(fast.CpuEngine(model), model) < 0.03


def test_the_model_is_left_as_it_was(tmp_path):
    model = parallel_model("cmlm").train()
    before, layers = model.generate(**INPUTS), list(model.modules())
    assert fast_scores(model) == fast_scores(model)  # no dropout
    assert list(model.modules()) == layers
    assert all(layer.training for layer in layers)
    assert all(parameter.requires_grad for parameter in model.parameters())
    model.save_pretrained(tmp_path, tokenizer=word_tokenizer())
    for same in (model, AutoModelForSeq2SeqLM.from_pretrained(tmp_path), pickle.loads(pickle.dumps(model))):
        assert torch.equal(same.generate(**INPUTS), before)


CHANGES = {
    "in place": lambda layer: layer.weight[1].add_(5),
    "through data": lambda layer: layer.weight.data.mul_(-1),
    "new data": lambda layer: setattr(layer.weight, "data", -layer.weight.data),
    "new parameter": lambda layer: setattr(layer, "weight", torch.nn.Parameter(-layer.weight)),
}


@pytest.mark.parametrize("change", CHANGES)
def test_a_change_of_weights_is_noticed(change):
    model = parallel_model("glat")
    before, engine = fast_scores(model), fast._made[model][1]
    assert fast_scores(model) == before
    assert fast._made[model][1] is engine
    with torch.no_grad():
        CHANGES[change](model.decoder.layers[1].contract)
    assert before != fast_scores(model) == fast_scores(copy.deepcopy(model))


def test_a_model_in_half_precision_or_made_under_inference_mode_works_and_is_freed():
    with torch.inference_mode():
        model = parallel_model("glat").bfloat16()
    assert fast_scores(model) == fast_scores(parallel_model("glat").bfloat16().float())
    gc.collect()
    count = len(fast._made)
    del model
    gc.collect()
    assert len(fast._made) == count - 1


def test_a_shortlist_limits_the_tokens_and_can_be_saved(tmp_path):
    model = parallel_model("cmlm")

    def used(model, **options):
        return {token for sentence in sentences(model.generate(**INPUTS, **options)) for token in sentence}

    assert used(model, fast=True, shortlist=[0, 1, 2, 4, 9]) <= {0, 9}  # not the special ones
    assert used(model, fast=True, shortlist=[11]) == {11}
    model.generation_config.shortlist = [12]
    model.save_pretrained(tmp_path, tokenizer=word_tokenizer())
    loaded = AutoModelForSeq2SeqLM.from_pretrained(tmp_path)
    assert used(loaded, fast=True) == {12}
    assert len(used(loaded)) > 1


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"shortlist": [5]}, ValueError, "needs fast=True"),
        ({"fast": True, "shortlist": [5, -1]}, ValueError, "not -1"),
        ({"fast": True, "shortlist": ["rot"]}, ValueError, "not 'rot'"),
        ({"fast": True, "shortlist": []}, ValueError, "no token"),
        ({"fast": True, "shortlist": "words.txt"}, TypeError, "list of token ids"),
    ],
)
def test_a_bad_shortlist_is_refused(options, error, message):
    with pytest.raises(error, match=message):
        parallel_model("glat").generate(**INPUTS, **options)


def test_a_memory_is_followed_even_off_the_shortlist():
    model, tokenizer = parallel_model("glat"), word_tokenizer()
    (source, target), config = PAIRS[0], KNNConfig(weight=1.0)
    store = Datastore.build(model, tokenizer, [(source, target)], **LANGUAGES, knn_config=config)
    output = model.generate(
        **tokenizer([source], return_tensors="pt"), datastore=store, fast=True, shortlist=[0]
    )
    assert {*sentences(output)[0]} <= {*tokenizer(target)["input_ids"]}


def test_the_worse_lengths_are_dropped_unless_they_are_wanted(monkeypatch):
    model, rows = parallel_model("cmlm"), []
    fast_scores(model)  # an engine starts with a pass of its own
    decode = fast.CpuEngine.decode
    monkeypatch.setattr(
        fast.CpuEngine,
        "decode",
        lambda self, tokens, *rest: rows.append(len(tokens)) or decode(self, tokens, *rest),
    )
    inputs = batch(random_sources(2, (6, 8))) | {
        "fast": True,
        "prune_lengths": True,
        "decoding": "mask_predict",
    }
    output = model.generate(**inputs, return_dict_in_generate=True)
    assert rows == [10, 6, 6, 4]
    assert output.num_passes.tolist() == [4, 4]
    assert output.sequences_scores.isfinite().all()
    rows.clear()
    every = model.generate(**inputs, num_return_sequences=5, output_passes=True)
    model.generate(**inputs | {"prune_lengths": False})
    assert rows == [10] * 8
    first_scores = every.pass_probabilities[0].log().sum(dim=1) / every.pass_masks[0].sum(dim=1)
    best_three = first_scores.view(2, 5).topk(3).indices + torch.tensor([[0], [5]])
    for sentence, rivals in zip(sentences(output.sequences), best_three, strict=True):
        assert sentence in sentences(every.sequences[rivals])


@pytest.mark.parametrize(("family", "settings"), [model for model in MODELS if model[0] != "ctc"])
def test_the_short_cut_to_one_pass_keys_gives_the_same_keys(family, settings):
    model = parallel_model(family, **settings)
    model.generation_config.decoding = "one_pass"
    pair = INPUTS["input_ids"], INPUTS["attention_mask"], INPUTS["input_ids"].flip(0)
    with torch.no_grad():
        states, log_probs = model.retrieval_states(*pair)
        encoded, canvas = forced_canvas(model, *pair)
        real = pair[2] != model.config.pad_token_id
        torch.testing.assert_close(states, second_pass(model, encoded, canvas))
        expected = last_log_probs(model, canvas).gather(-1, pair[2][..., None])[..., 0]
        torch.testing.assert_close(log_probs[real], expected[real])


def test_torch_leaves_the_cores_to_the_graphs_between_passes_too():
    threads, before = set(), torch.get_num_threads()

    def watch(written, scores):
        threads.add(torch.get_num_threads())
        return scores

    torch.set_num_threads(2)
    try:
        parallel_model("cmlm").generate(torch.tensor([[5, 6, 1]]), fast=True, logits_processor=[watch])
        assert (threads, torch.get_num_threads()) == ({1}, 2)
    finally:
        torch.set_num_threads(before)
