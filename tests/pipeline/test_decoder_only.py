import copy
import json

import numpy as np
import pytest
import torch
from transformers import pipeline

from hf_nar import Datastore, KNNConfig, KNNLogitsProcessor
from hf_nar.families.codec import Codec
from hf_nar.generation.reading import padded_left
from hf_nar.pipeline.backends.backend import Guide, Task
from hf_nar.pipeline.decoder import Decoder, Request
from hf_nar.retrieval.keys import KeyMaker
from hf_nar.retrieval.search import SimilarSearch
from hf_nar.text.entries import Entry
from tests import causal
from tests.tiny import LANGUAGES, PAIRS

SOURCES, TARGETS = map(list, zip(*PAIRS[:3], strict=True))
ONLY_VOTES = {"k": 1, "weight": 1.0}


def decode(requests, kind="llama", store=None, knn_config=None, prompt=None, **options):
    model = causal.model(kind)
    codec = Codec(model, causal.tokenizer(), "en", "de", prompt)
    decoder = Decoder(Task(model, codec, store and store.inner, knn_config, options))
    requests = [Request(one, one) if isinstance(one, str) else one for one in requests]
    return [ranked[0] for ranked in decoder(requests, batch_size=8)]


def build(kind="llama", pairs=PAIRS[:8], **options):
    return Datastore.build(causal.model(kind), causal.tokenizer(), pairs, **LANGUAGES, **options)


def translator(**options):
    parts = {"model": causal.model(), "tokenizer": causal.tokenizer(), "device": "cpu"}
    return pipeline("translation", **parts, **LANGUAGES, **options)


class Script:
    """A logits processor that makes the model want to write one text, and keeps its prompts."""

    def __init__(self, text):
        self.tokens, self.prompts, self._start, self._length = causal.tokenizer()(text)["input_ids"], [], 0, 0

    def __call__(self, input_ids, scores):
        if input_ids.shape[1] != self._length + 1:
            self._start = input_ids.shape[1]
            self.prompts += causal.tokenizer().batch_decode(input_ids)
        self._length = input_ids.shape[1]
        scores = scores.clone()
        scores[:, self.tokens[min(self._length - self._start, len(self.tokens) - 1)]] += 100
        return scores


@pytest.mark.parametrize("kind", causal.KINDS)
def test_keys_are_the_models_own_states_and_probabilities(kind):
    model = causal.model(kind)
    codec = Codec(model, causal.tokenizer(), **LANGUAGES)
    made = KeyMaker(model, codec, ngram=1).compute([Entry("", *pair) for pair in PAIRS[:3]])
    for source, keys in zip(SOURCES, made, strict=True):
        prompt = codec.prompt.encode(source)
        with torch.no_grad():
            output = model(torch.tensor([prompt + keys.tokens.tolist()]), output_hidden_states=True)
        places = torch.arange(len(keys.tokens)) + len(prompt) - 1
        log_probs = output.logits[0].log_softmax(dim=-1)[places, keys.tokens]
        np.testing.assert_allclose(keys.vectors, output.hidden_states[-1][0, places], atol=4e-3)
        np.testing.assert_allclose(keys.log_probs, log_probs, atol=1e-2)


@pytest.mark.parametrize(
    ("kind", "examples", "beams", "ngram"),
    [("llama", 0, 1, 1), ("gpt2", 0, 2, 2), *((kind, 2, 2, 2) for kind in causal.KINDS), ("llama", 2, 1, 1)],
)
def test_keys_at_decoding_time_equal_keys_at_build_time(kind, examples, beams, ngram, monkeypatch):
    store, queries, search = build(kind, ngram=ngram), [], SimilarSearch.__call__
    monkeypatch.setattr(SimilarSearch, "__call__", lambda self, own: queries.append(own) or search(self, own))
    config = KNNConfig(examples=examples, **ONLY_VOTES)
    assert [one.text for one in decode(SOURCES, kind, store, config, num_beams=beams)] == TARGETS
    for entry in range(len(SOURCES)):
        keys = torch.tensor(store.inner.contents.parts[0].keys_of(entry).vectors)
        for key, step in zip(keys, queries[: len(keys)], strict=True):
            assert (step - key).abs().amax(dim=-1).min() < 4e-3


@pytest.mark.parametrize("kind", causal.KINDS)
@pytest.mark.parametrize("beams", [1, 2])
def test_a_batch_gives_what_generate_gives_for_each_prompt(kind, beams):
    options = {"num_beams": beams, "max_new_tokens": 6}
    alone = [decode([one], kind, use_cache=False, **options)[0] for one in SOURCES]
    assert decode(SOURCES, kind, **options) == alone


@pytest.mark.parametrize("beams", [1, 3])
def test_the_processor_steers_the_models_own_generate(beams):
    model, tokenizer, store = causal.model(), causal.tokenizer(), build(prompt="In German: {text}", ngram=2)

    def generate(sources, request="In German: ", **options):
        turns = [[{"role": "user", "content": request + source}] for source in sources]
        prompts = tokenizer.apply_chat_template(turns, add_generation_prompt=True)["input_ids"]
        ids, mask = padded_left(prompts, 2, model.device)
        options = {"num_beams": beams, "max_new_tokens": 12, "eos_token_id": 4, "pad_token_id": 2} | options
        rows = model.generate(ids, attention_mask=mask, logits_processor=[knn], **options)
        return tokenizer.batch_decode(rows[:, ids.shape[1] :], skip_special_tokens=True)

    with KNNLogitsProcessor(model, store, knn_config=KNNConfig(**ONLY_VOTES)) as knn:
        assert generate(SOURCES) == TARGETS
        assert generate(SOURCES[1:2] * 2) == TARGETS[1:2] * 2
        with pytest.raises(ValueError, match="fit only the prompt"):
            generate(SOURCES, "In French: ")
    with KNNLogitsProcessor(model, store, num_beams=2) as knn, pytest.raises(ValueError, match="num_beams=2"):
        generate(SOURCES[:2])


@pytest.mark.parametrize(
    ("source", "answer", "expected"),
    [
        ("red dog", "rot hund<|im_end|>more", "rot hund"),
        ("red dog", "rot hund</s>more", "rot hund"),
        ("red dog", "rot hund\n\nNote: hund is dog", "rot hund"),
        ("red dog.", "rot hund.\nEnglish: cat", "rot hund."),
        ("red dog", "Here it is:\nrot hund\nBye", "rot hund"),
        ("red dog:", "rot hund:\nNote", "rot hund:"),
        ("red dog", "German translation: rot hund</s>", "rot hund"),
        ("German: red", "German: rot</s>", "German: rot"),
        ("red dog", '"rot hund"</s>', "rot hund"),
        ("red dog", "**rot hund**</s>", "rot hund"),
        ("'red dog'", '"rot hund"</s>', '"rot hund"'),
        ("red or new", '"rot" "neu"</s>', '"rot" "neu"'),
    ],
)
@pytest.mark.parametrize("beams", [1, 2])
def test_the_output_is_the_translation_and_no_chatter(source, answer, expected, beams):
    (result,) = decode([source], prompt="Say {text}", num_beams=beams, logits_processor=[Script(answer)])
    assert (result.text, result.was_cut) == (expected, False)


def test_an_answer_is_never_empty_or_a_control_token_and_a_runaway_is_cut_at_its_own_limit():
    assert decode(["red"], logits_processor=[Script("\n")])[0].text
    assert "<think>" not in decode(["red"], logits_processor=[Script(" rot<think></s>")])[0].text
    short, long = decode(["red", "red dog tree cat"], logits_processor=[Script(" rot")])
    assert short.was_cut
    assert long.was_cut
    assert len(short.text) < len(long.text)
    for limit in (3, 30):
        (limited,) = decode(["red"], logits_processor=[Script(" rot")], max_new_tokens=limit)
        assert limited.text.split() == ["rot"] * limit


@pytest.mark.parametrize("option", ["min_new_tokens", "min_length"])
@pytest.mark.parametrize("ending", ["<|im_end|>", "</s>", "\n", ".\n"])
def test_an_answer_has_the_least_length_that_is_asked_for(option, ending):
    (result,) = decode(["red"], logits_processor=[Script(" rot" * 39 + ending)], **{option: 40})
    assert result.text.startswith(" ".join(["rot"] * 39))
    assert len(result.text.rstrip(".")) > len(" ".join(["rot"] * 39))
    assert not result.was_cut


def test_a_chat_models_own_sampling_is_off_unless_it_is_asked_for():
    model = copy.deepcopy(causal.model())
    model.generation_config.update(do_sample=True, temperature=9.0, repetition_penalty=3.0, max_new_tokens=2)
    chatty = pipeline("translation_en_to_de", model=model, tokenizer=causal.tokenizer(), device="cpu")
    assert chatty("red dog") == translator()("red dog")
    torch.manual_seed(0)
    sampled = chatty("red dog", do_sample=True, num_return_sequences=3, max_new_tokens=4)
    assert len({one["translation_text"] for one in sampled}) == 3


def test_the_best_matches_stand_in_the_prompt_with_the_best_last():
    pairs = [("red dog", "rot hund"), ("red dog tree", "rot\nhund baum"), ("old water", "alt wasser")]
    store = build(pairs=[*pairs, ("red dog tree cat", "x " * 99)])

    def exchange(source, target):
        turn = "<|im_end|>\n<|im_start|>"
        return f"English: {source}{turn}assistant\nGerman: {target}{turn}user\n"

    def examples(**settings):
        script = Script(" rot</s>")
        decode(
            ["red dog tree cat new"], store=store, knn_config=KNNConfig(**settings), logits_processor=[script]
        )
        return script.prompts[0].split("only.\n")[1].split("English: red dog tree cat new")[0]

    best = exchange("red dog tree", "rot hund baum")
    assert examples() == examples(weight=0.0) == exchange("red dog", "rot hund") + best
    assert (examples(examples=1), examples(examples=0)) == (best, "")


def test_a_rival_changes_only_what_differs_between_the_prompts():
    store, text = build(), "red dog tree"
    usual, same, other = (
        decode([Request(text, text, rival)], store=store, max_new_tokens=8)[0] for rival in ("", text, "old")
    )
    assert usual == same != other


def test_terms_go_into_the_prompt_and_earn_their_rewards():
    guided = Request("red dog", "red dog", guide=Guide((("dog", "hund"),), (("hund", 60.0),)))
    assert "hund" not in decode(["red dog"])[0].text
    assert decode([guided], num_beams=2)[0].text.count("hund") == 1
    script = Script(" rot katze</s>")
    translator(glossary={"dog": "hund"}, logits_processor=[script])("red dog")
    assert "terms" not in script.prompts[0]
    assert any("Use these terms: dog = hund\nEnglish: red dog<" in prompt for prompt in script.prompts)


def test_exact_matches_markup_checks_and_explanations_work_as_for_any_model():
    translate = translator(
        memory=[*PAIRS, ("red dog tree cat", "rot hund baum katze")],
        explain=True,
        knn_config=KNNConfig(weight=0.0),
    )
    exact, tagged = translate(
        [SOURCES[0], "red <b>dog</b> tree"], logits_processor=[Script(" rot %1 hund %2 baum\n")]
    )
    assert (exact["translation_text"], exact["matches"][0]["match"]) == (TARGETS[0], 100)
    assert tagged["translation_text"] == "rot <b>hund</b> baum"
    assert tagged["matches"]
    assert translate("red dog", logits_processor=[Script(" rot")])[0]["warnings"]


def test_a_store_brings_its_prompt_and_refuses_another():
    store, script = build(prompt="In {tgt_name}: {text}"), Script("rot</s>")
    for options in ({}, {"prompt": "In German: {text}"}):
        translator(memory=store, logits_processor=[script], **options)("red")
    assert script.prompts
    assert all("In German: red<" in prompt for prompt in script.prompts)
    with pytest.raises(ValueError, match="built with the prompt"):
        translator(memory=store, prompt="Say {text}")
    with pytest.raises(ValueError, match="not both"):
        translator(prefix="Say", prompt="Say {text}")


def test_a_store_refuses_another_prefix(stock):
    model, tokenizer = stock("t5")
    store = Datastore.build(model, tokenizer, PAIRS[:2], **LANGUAGES)
    translate = pipeline("translation", model=model, tokenizer=tokenizer, device="cpu", memory=store)
    assert translate(SOURCES[0], prefix="to German: ") == [{"translation_text": TARGETS[0]}]
    with pytest.raises(ValueError, match="built with the prefix 'to German: ', not ''"):
        translate(SOURCES[0], prefix="")


def test_the_commands(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for part in (causal.model(), causal.tokenizer()):
        part.save_pretrained("m")
    lines = (json.dumps({"en": source, "de": target}) + "\n" for source, target in PAIRS[:3])
    (tmp_path / "pairs.jsonl").write_text("".join(lines))
    (tmp_path / "in.txt").write_text(f"{SOURCES[0]}\nred\n")
    pair, prompt = ("--model", "m", "--src", "en", "--tgt", "de"), ("--prompt", r"Say:\n{text}")
    assert cli("memory", "build", "pairs.jsonl", *pair, *prompt, "-o", "store")[0] == 0
    assert "Say:\n{text}" in Datastore.from_pretrained("store").inner.contents.prefix
    code, output, _ = cli("translate", "in.txt", "--model", "m", "--memory", "store", *prompt, "--fast")
    assert (code, output.split("\n")[0], output.count("\n")) == (0, TARGETS[0], 2)
    assert cli("evaluate", "pairs.jsonl", *pair, "--memory", "store")[0] == 0
    assert cli("distill", "pairs.jsonl", *pair, "-o", "taught.jsonl")[0] == 0
    code, _, errors = cli("translate", "in.txt", *pair, "--memory", "store", "--prompt", "{text}")
    assert code == 1
    assert "built with the prompt" in errors
    code, _, errors = cli("train", "pairs.jsonl", *pair, "-o", "run")
    assert code == 1
    assert "cannot be trained" in errors


def test_the_output_layer_is_not_run_on_a_prompt_or_for_a_query():
    store, rows = build(), []
    with causal.model("llama").lm_head.register_forward_hook(
        lambda *given: rows.append(given[2].shape[:2].numel())
    ):
        (result,) = decode(SOURCES[:1], store=store, knn_config=KNNConfig(**ONLY_VOTES))
    assert sum(rows) == len(causal.tokenizer()(f" {result.text}")["input_ids"]) + 1
