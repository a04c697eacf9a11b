import copy
import math

import numpy as np
import pytest
import torch
import transformers as hf

from hf_nar import Datastore, KNNConfig
from hf_nar.families.codec import Codec
from hf_nar.fast import shortlist
from hf_nar.fast.beams import Beams, Search
from hf_nar.fast.drafts import Drafter
from hf_nar.fast.engines import engine_of
from hf_nar.fast.keys import LeanKeyMaker
from hf_nar.fast.loop import LeanLoop, obstacle
from hf_nar.generation.logits_processor import KNNProcessorForTexts
from hf_nar.retrieval.keys import KeyMaker
from tests.tiny import LANGUAGES, PAIRS, STOCK_FAMILIES

LEAN_FAMILIES = [family for family in STOCK_FAMILIES if family != "fsmt"]
SOURCES = [PAIRS[0][0], PAIRS[1][0] + " dog", "zzz", "old " + PAIRS[2][0]]


def by_generate(model, codec, store, config=None, **options):
    """Each sentence's hypotheses, from the stock loop, one token at a time."""
    inputs = codec.tokenizer([codec.prefix + text for text in SOURCES], padding=True, return_tensors="pt")
    inputs, beams = inputs.to(model.device), options["num_beams"]
    if store is None:
        rows = model.generate(**inputs, **options, num_return_sequences=beams)
    else:
        with KNNProcessorForTexts(model, store, beams, config) as knn:
            knn.texts = SOURCES
            rows = model.generate(**inputs, **options, num_return_sequences=beams, logits_processor=[knn])
    return [
        [row[: row.index(codec.end_id) + 1] if codec.end_id in row else row for row in group]
        for group in rows[:, 1:].unflatten(0, (-1, beams)).tolist()
    ]


def by_lean_loop(model, codec, store, config=None, exact=True, drafts=True, batch_size=4, **options):
    """The same, and the number of passes that it took."""
    loop = LeanLoop(model, codec, store and store.inner, config, options, exact=exact, drafts=drafts)
    batches = [SOURCES[start : start + batch_size] for start in range(0, len(SOURCES), batch_size)]
    return [group for texts in batches for group in loop(codec.encode_sources(texts), texts)], loop.passes


def set_up(model, tokenizer, ngram=1, **options):
    codec = Codec(model, tokenizer, "en", "de")
    store = Datastore.build(
        model, tokenizer, PAIRS[:8], **LANGUAGES, ngram=ngram, knn_config=KNNConfig("similar")
    )
    return model, codec, store, codec.generate_options | {"max_length": 16, "early_stopping": False} | options


@pytest.mark.parametrize("family", LEAN_FAMILIES)
@pytest.mark.parametrize("beams", [1, 3])
def test_drafts_give_what_generate_gives_token_by_token(stock, family, beams):
    *system, options = set_up(*stock(family), num_beams=beams)
    expected = by_generate(*system, **options)
    assert by_lean_loop(*system, **options)[0] == expected
    assert by_lean_loop(*system, batch_size=1, **options)[0] == expected


@pytest.mark.parametrize("family", ["t5", "marian_separate", "mbart"])
def test_drafts_save_passes_and_change_nothing_in_int8(stock, family):
    *system, options = set_up(*stock(family), num_beams=1, exact=False, batch_size=1)
    drafted, fewer = by_lean_loop(*system, **options)
    plain, more = by_lean_loop(*system, drafts=False, **options)
    assert drafted == plain
    assert fewer < more == sum(len(best) for (best,) in plain)


@pytest.mark.parametrize(
    ("ngram", "config"),
    [(3, KNNConfig(beam_update=False)), (2, KNNConfig("all", 4, 0.5, 5.0, beam_update=False))],
)
def test_retrieval_settings_are_followed(stock, ngram, config):
    *system, options = set_up(*stock("marian"), ngram, num_beams=2)
    assert by_lean_loop(*system, config, **options)[0] == by_generate(*system, config, **options)


@pytest.mark.parametrize(
    "rules",
    [
        {"early_stopping": True},
        {"early_stopping": "never"},
        {"length_penalty": 0.0},
        {"length_penalty": 2.0},
        {"min_length": 9, "num_beams": 1},
        {"min_new_tokens": 9, "num_beams": 1},
        {"forced_bos_token_id": 7, "forced_eos_token_id": 2, "max_length": 5},
        {"bad_words_ids": [[5], [2]], "suppress_tokens": list(range(6, 30)), "num_beams": 1},
    ],
    ids=str,
)
def test_generation_options_are_followed(stock, rules):
    *system, options = set_up(*stock("marian"), **{"num_beams": 3} | rules)
    assert by_lean_loop(*system, **options)[0] == by_generate(*system, **options)


@pytest.mark.parametrize(
    ("kind", "settings"),
    [
        ("mt5", {"d_kv": 4, "d_ff": 32, "num_layers": 2, "num_heads": 2}),
        (
            "t5",
            {
                "d_kv": 4,
                "d_ff": 32,
                "num_layers": 2,
                "feed_forward_proj": "gated-gelu",
                "tie_word_embeddings": False,
            },
        ),
        *[(kind, {"scale_embedding": True, "init_std": 0.3}) for kind in ("marian", "bart", "mbart")],
    ],
)
def test_other_shapes_of_model_and_outputs_that_outgrow_the_cache(stock, kind, settings):
    if "t5" not in kind:
        sizes = {"layers": 1, "ffn_dim": 32, "attention_heads": 2}
        settings = settings | {
            f"{side}_{name}": size for side in ("encoder", "decoder") for name, size in sizes.items()
        }
    tokenizer = stock("t5")[1]
    ids = {"pad_token_id": 0, "eos_token_id": 1, "decoder_start_token_id": 0, "forced_eos_token_id": None}
    torch.manual_seed(0)
    config = hf.AutoConfig.for_model(kind, vocab_size=len(tokenizer), d_model=16, **ids, **settings)
    model = hf.AutoModelForSeq2SeqLM.from_config(config).eval()
    with torch.no_grad():  # new norms and biases are ones and zeros, which would hide their loss
        for name, tensor in model.state_dict().items():
            if "norm" in name or "bias" in name:
                tensor += 0.3 * torch.randn_like(tensor)
    codec, options = Codec(model, tokenizer, "en", "de"), {"num_beams": 4, "max_length": 30}
    assert by_lean_loop(model, codec, None, **options)[0] == by_generate(model, codec, None, **options)


@pytest.mark.parametrize(("margin", "expected"), [(math.inf, [5, 1]), (1.0, [5, 1]), (0.5, [4, 6, 1])])
def test_a_beam_within_the_margin_can_still_win(margin, expected):
    scores = {0: [(4, -0.2), (5, -1.0)], 4: [(6, -3.0)], 5: [(1, -0.1)], 6: [(1, -0.1)]}
    beams = Beams(Search(2, 9, 1, 1.0, True, margin), 0, Drafter([]))
    while not beams.is_done:
        for node in beams.nodes_to_score(0.1, 4):
            node.continuations = scores[node.tokens[-1]]
        beams.advance()
    assert beams.hypotheses[0] == expected


@pytest.mark.parametrize("family", ["t5", "mbart"])
def test_lean_keys_are_the_models_own(stock, family):
    model, codec, store, _ = set_up(*stock(family))
    lean = LeanKeyMaker(store.inner.retriever_for(model), 2, engine_of(model, own_precision=True))
    for ours, theirs in zip(
        lean.compute(list(store)), KeyMaker(model, codec, 2).compute(list(store)), strict=True
    ):
        torch.testing.assert_close(ours, theirs, atol=1e-3, rtol=2e-3)


@pytest.mark.parametrize("family", ["t5", "marian"])
def test_without_a_memory_the_search_is_the_stock_one(stock, family):
    model, tokenizer = stock(family)
    codec, options = Codec(model, tokenizer, "en", "de"), {"num_beams": 3, "max_length": 8}
    loop = LeanLoop(model, codec, None, None, options, rounds=False)
    assert loop(codec.encode_sources(SOURCES), SOURCES) == by_generate(model, codec, None, **options)


def test_a_draft_goes_on_from_the_longest_shared_run():
    drafter = Drafter([([0, 4, 5, 6, 1], 0.5), ([0, 7, 5, 8, 1], 0.5)])
    runs = {}
    for token in (0, 7, 5):
        runs = drafter.extend(runs, token)
    chances = dict(drafter.guess(runs))
    assert chances[8] > 2 * chances[6] > 0


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("num_beams", -1),
        ("bad_words_ids", [[99999]]),
        ("suppress_tokens", [5, 99999]),
        ("forced_bos_token_id", 99999),
        ("forced_eos_token_id", -2),
    ],
)
def test_a_value_that_makes_no_sense_is_left_to_generate(stock, name, value):
    model, tokenizer = stock("marian")
    assert obstacle(model, Codec(model, tokenizer, "en", "de"), {"max_length": 8, name: value}) == name


@pytest.mark.parametrize("last", [None, [], [3, 7]])
def test_a_shortlist_gives_each_sentence_its_own_tokens(stock, last):
    engine, states = engine_of(stock("marian")[0], own_precision=False), torch.linspace(-1, 1, 64).view(4, 16)
    whole = engine.logits(states)
    every = torch.arange(whole.shape[1])
    with torch.no_grad():
        columns = shortlist.Shortlist(engine, np.array([2, 5, 9])).columns([[7], [8], [], last])
        logits = columns.logits(states, [1, 0, 2, 1])[:, columns.of(every)]
    allowed = [row.isfinite().nonzero()[:, 0].tolist() for row in logits]
    assert allowed[:3] == [[2, 5, 7, 9], [2, 5, 9], [2, 5, 9]]
    assert allowed[3] == (every.tolist() if last is None else sorted([2, 5, 9, *last]))
    assert columns.tokens(columns.of(torch.tensor(allowed[3]))).tolist() == allowed[3]
    torch.testing.assert_close(logits[logits.isfinite()], whole[logits.isfinite()], atol=0.05, rtol=0)


def test_only_a_well_covered_domain_and_a_close_match_get_the_shortlist(stock):
    model, tokenizer = stock("t5")
    codec, texts = Codec(model, tokenizer, "en", "de"), ["red dog old", "water table"]

    def tokens_written(pairs):
        loop = LeanLoop(
            model,
            codec,
            Datastore.build(model, tokenizer, pairs, **LANGUAGES).inner,
            KNNConfig(weight=1e-9),
            {"max_length": 4, "num_beams": 8, "num_return_sequences": 8},
        )
        return [
            {word for one in group for word in codec.decode_target(one).split()}
            for group in loop(codec.encode_sources(texts), texts)
        ]

    known = {"rot", "hund", "red", "dog", "old"}
    close, far = tokens_written([("red dog", "rot hund"), ("red dog new", "rot hund")])
    assert close <= known
    assert not far <= known | {"water", "table"}
    assert not tokens_written([("red dog", "rot hund")])[0] <= known


@pytest.mark.skipif(not torch.cuda.is_available(), reason="no GPU")
@pytest.mark.parametrize("family", ["t5", "marian", "m2m100"])
@pytest.mark.parametrize(("beams", "ngram"), [(1, 1), (3, 2)])
def test_on_a_gpu(stock, family, beams, ngram):
    model, tokenizer = stock(family)
    *system, options = set_up(copy.deepcopy(model).cuda(), tokenizer, ngram, num_beams=beams)
    config = KNNConfig(beam_update=False)
    expected = by_generate(*system, config, **options)
    assert by_lean_loop(*system, config, **options)[0] == expected
    system[0].half()
    halved, _ = by_lean_loop(*system, config, exact=False, **options)
    assert halved[0][0] == expected[0][0]  # the memory has this sentence


def test_weak_guesses_are_scored_for_one_beam_but_not_for_four():
    def rows_of_second_pass(count):
        guesser = Drafter([([token, 9, 1], 0.3) for token in (4, 5, 6, 7)])
        beams = Beams(Search(count, 8, 1, 1.0, False, torch.inf), 0, guesser)
        (root,) = beams.nodes_to_score(0.15, 32)
        root.continuations = [(token, -1.0) for token in (4, 5, 6, 7)]
        beams.advance()
        return [node.tokens[1:] for node in beams.nodes_to_score(0.15, 32)]

    assert rows_of_second_pass(1) == [[4], [4, 9]]
    assert rows_of_second_pass(4) == [[4], [5], [6], [7]]
