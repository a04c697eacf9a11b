"""The names, arguments and flags that release 0.1.0 offered. Add to them, and never take any away."""

import re
from inspect import Parameter, signature

import pytest
import torch
from transformers import AutoModelForCausalLM, GPT2Config, pipeline

import hf_nar
from hf_nar import Datastore, KNNConfig, KNNLogitsProcessor
from hf_nar.cli.main import main
from hf_nar.evaluation import metrics
from tests.tiny import LANGUAGES, PAIRS, parallel_model, word_tokenizer

ARCHITECTURES = {"cmlm": "CMLM", "ccan": "CCAN", "disco": "DisCo", "glat": "GLAT"}

# A lambda stands for a signature.
STORE_METHODS = {
    "build": lambda model, tokenizer, dataset, *, src_lang, tgt_lang,
        ngram=1, knn_config=None, prefix=None, output_dir=None: ...,
    "from_pretrained": lambda pretrained_model_name_or_path, **hub_options: ...,
    "save_pretrained": lambda save_directory: ...,
    "push_to_hub": lambda repo_id, **hub_options: ...,
    "add": lambda memory: ...,
    "remove": lambda ids=(), *, sources=(): ...,
}  # fmt: skip
MODEL_METHODS = {
    "__init__": lambda config: ...,
    "forward": lambda input_ids, attention_mask=None, decoder_input_ids=None, labels=None,
        return_logits=True, **kwargs: ...,
    "generate": lambda inputs=None, generation_config=None, *, input_ids=None, attention_mask=None,
        **kwargs: ...,
    "from_pretrained": lambda pretrained_model_name_or_path, *args, **kwargs: ...,
    "save_pretrained": lambda save_directory, is_main_process=True, *, push_to_hub=False, tokenizer=None,
        **kwargs: ...,
    "push_to_hub": lambda repo_id, *, tokenizer=None, tags=None, **kwargs: ...,
    # The docs leave these out, but their names are public.
    "encode": lambda input_ids, real: ...,
    "decode": lambda tokens, visible, source: ...,
    "token_log_probs": lambda states: ...,
    "best_tokens": lambda states: ...,
    "likeliest_lengths": lambda source, count: ...,
    "length_log_probs": lambda source, candidates: ...,
    "target_lengths": lambda targets: ...,
    "retrieval_states": lambda input_ids, attention_mask, labels: ...,
}  # fmt: skip

SETTINGS = {
    "vocab_size": 32000, "d_model": 512, "ffn_dim": 2048, "attention_heads": 8, "encoder_layers": 6,
    "decoder_layers": 6, "max_position_embeddings": 512, "max_length_offset": 128,
    "activation_function": "gelu", "normalize_before": True, "layer_norm_eps": 1e-5, "scale_embedding": True,
    "tie_word_embeddings": True, "dropout": 0.1, "attention_dropout": 0.0, "init_std": 0.02,
    "label_smoothing": 0.1, "length_loss_weight": 0.1, "pad_token_id": 1, "eos_token_id": 2,
    "mask_token_id": 4, "src_lang": None, "tgt_lang": None, "count_from_end": False, "soft_copy": False,
    "prefix": None, "shift_token_id": None, "relative_reach": 0, "rms_norm": False, "gated_ffn": False,
    "head_dim": None, "normalize_embedding": False, "output_bias": False, "layout": None,
    "length_classes": None, "source_vocab_size": None, "is_encoder_decoder": True,
}  # fmt: skip
OWN_SETTINGS = {
    "ccan": {"radius": 9, "local_layers": None},
    "glat": {
        "length_loss_weight": 0.05, "glance_start": 0.5, "glance_end": 0.3, "glance_steps": 300_000,
        "reinject_positions": True,
    },
}  # fmt: skip

REFINING = ["mask_repeat_predict", "mask_predict", "one_pass"]
DECODINGS = {  # the default first
    "cmlm": REFINING,
    "ccan": REFINING,
    "disco": [*REFINING, "easy_first", "mask_repeat_easy_first"],
    "glat": ["one_pass"],
}
GENERATE_DEFAULTS = {
    "decoding": "mask_repeat_predict", "num_iterations": 4, "length_beam_size": 5, "ranking": "tokens",
    "length_reward": 0, "mask_repeat_variant": None, "remove_duplicates": False, "shortlist": None,
    "fast": False, "prune_lengths": False, "teacher": None, "datastore": None, "knn_config": None,
    "num_return_sequences": 1, "max_length": None, "max_new_tokens": None, "return_dict_in_generate": False,
    "output_scores": False, "output_passes": False,
}  # fmt: skip
GENERATE_FIELDS = [
    "sequences", "sequences_scores", "num_passes", "pass_tokens", "pass_probabilities", "pass_masks",
]  # fmt: skip
INPUT_IDS = torch.tensor([[5, 6, 7, 8, 2], [9, 10, 11, 12, 2]])

# Each command with every flag. Its positionals are in capitals, and no file exists.
MODEL = "--model ./m --prefix p --device cpu"
PAIR = "--src en --tgt de"
OUTPUT = "-o ./o --output ./o"
COMMANDS = {
    "translate": f"INPUT {MODEL} {PAIR} {OUTPUT} --memory ./a --memory ./b --explain ./e --batch-size 1 "
    "--beams 1 --fast --no-fast --drafter ./d --decoding one_pass --iterations 1 --length-beam 1",
    "serve": f"{MODEL} {PAIR} --memory ./a --glossary ./g --beams 1 --host h --port 1 --api-key k "
    "--drafter ./d --uploads ./u --settings ./s",
    "memory build": f"FILE FILE {MODEL} {PAIR} {OUTPUT} --ngram 2 --overwrite",
    "memory export": f"FILE_OR_STORE FILE_OR_STORE {PAIR}",
    "memory info": "STORE",
    "memory add": "STORE FILE FILE --pair a b --pair c d",
    "memory remove": "STORE ID ID --source a --source b",
    "memory tune": "STORE --model ./m --device cpu --validation ./v --limit 1 --batch-size 1",
    "evaluate": f"TEST {MODEL} {PAIR} --memory ./a --limit 1 --system k=1 --hypotheses ./h --bare "
    "--fast --no-fast --batch-size 1 --language-model ./l --contrastive ./c --json ./j --plots ./p "
    "--tokenize 13a --tokenize intl --tokenize zh --tokenize ja-mecab --tokenize ko-mecab --tokenize char "
    "--drafter ./d --tokenize moses --tokenize none",
    "train": f"DATA DATA --model ./m --prefix p {PAIR} {OUTPUT} --validation ./v --architecture cmlm "
    "--tokenizer ./t --recipe ./r --set seed=1 --steps 1 --minutes 0.5",
    "distill": f"DATA {MODEL} {PAIR} {OUTPUT} --beams 1 --batch-size 1",
    "convert": f"SOURCE {PAIR} {OUTPUT} --prefix p --architecture cmlm --architecture glat "
    "--bpe-codes ./a ./b --dictionary ./a ./b",
}


def broken_arguments(function, promise):
    """The arguments for which a call written against `promise` would fail or change its meaning."""
    now, then = signature(function).parameters, signature(promise).parameters
    kinds = {parameter.kind for parameter in now.values()}
    variadic = (Parameter.VAR_POSITIONAL, Parameter.VAR_KEYWORD)

    def is_kept(place, old):
        if old.kind in variadic:
            return old.kind in kinds
        new = now.get(old.name)
        if new is None or old.default not in (Parameter.empty, new.default):
            return False
        return old.kind is Parameter.KEYWORD_ONLY or (new.kind is old.kind and list(now)[place] == old.name)

    required = [new.name for new in now.values() if new.default is new.empty and new.kind not in variadic]
    changed = [old.name for place, old in enumerate(then.values()) if not is_kept(place, old)]
    return changed + [name for name in required if name not in then]


def broken_methods(instance, promises):
    found = {name: broken_arguments(getattr(instance, name), promise) for name, promise in promises.items()}
    return {name: arguments for name, arguments in found.items() if arguments}


@pytest.fixture(scope="module")
def store():
    return Datastore.build(parallel_model("cmlm"), word_tokenizer(), PAIRS, **LANGUAGES, ngram=2)


@pytest.mark.parametrize(
    ("function", "broken"),
    [
        (lambda a, b=1, new=0, *, c=2, newer=0, **rest: ..., []),
        (lambda a=0, b=1, c=2, **others: ..., []),
        (lambda renamed, b=1, *, c=2, **rest: ..., ["a", "renamed"]),
        (lambda a, new=0, b=1, *, c=2, **rest: ..., ["b"]),
        (lambda a, *, b=1, c=2, **rest: ..., ["b"]),
        (lambda a, b=1, *, c=3, **rest: ..., ["c"]),
        (lambda a, b=1, *, c, **rest: ..., ["c"]),
        (lambda a: ..., ["b", "c", "rest"]),
    ],
)
def test_only_additions_keep_a_signature(function, broken):
    assert broken_arguments(function, lambda a, b=1, *, c=2, **rest: ...) == broken


def test_the_exported_names():
    names = {
        name + kind for name in ARCHITECTURES.values() for kind in ("Config", "ForConditionalGeneration")
    }
    names |= {"Datastore", "KNNConfig", "KNNLogitsProcessor"}
    assert names <= {name for name in hf_nar.__all__ if hasattr(hf_nar, name)}


def test_the_datastore(store):
    assert not broken_methods(store, STORE_METHODS)
    assert (store.src_lang, store.tgt_lang, store.ngram, store.knn_config) == ("en", "de", 2, KNNConfig())
    entries = [(entry.id, entry.source, entry.target) for entry in store]
    assert entries == list(store)
    assert len(store) == len(entries) > 0


def test_the_retrieval_settings():
    assert not broken_arguments(
        KNNConfig, lambda scope=None, k=None, weight=None, temperature=None, gate=None, beam_update=None: ...
    )
    for scope in ("similar", "all"):
        given = {"scope": scope, "k": 3, "weight": 0.5, "temperature": 9, "gate": True, "beam_update": False}
        assert {name: getattr(KNNConfig(**given), name) for name in given} == given


def test_the_logits_processor(stock):
    assert not broken_arguments(
        KNNLogitsProcessor, lambda model, datastore, num_beams=None, knn_config=None: ...
    )
    model, tokenizer = stock("marian")
    with KNNLogitsProcessor(model, Datastore.build(model, tokenizer, PAIRS, **LANGUAGES)) as processor:
        assert not broken_arguments(processor, lambda input_ids, scores: ...)


@pytest.mark.parametrize("model_type", ARCHITECTURES)
def test_a_configuration(model_type):
    config_class = getattr(hf_nar, f"{ARCHITECTURES[model_type]}Config")
    promised = SETTINGS | OWN_SETTINGS.get(model_type, {})
    assert promised.keys() <= signature(config_class).parameters.keys()
    config = config_class()
    assert {name: getattr(config, name) for name in promised} == promised
    assert (config.model_type, config.head_width) == (model_type, 64)
    assert (config.hidden_size, config.num_attention_heads, config.num_hidden_layers) == (512, 8, 6)
    assert hasattr(config, "conventions")
    assert not broken_arguments(config.check, lambda: ...)


@pytest.mark.parametrize("model_type", ARCHITECTURES)
def test_a_model(model_type):
    model = parallel_model(model_type)
    assert type(model) is getattr(hf_nar, f"{ARCHITECTURES[model_type]}ForConditionalGeneration")
    assert not broken_methods(model, MODEL_METHODS)
    assert hasattr(model, "tokenizer")
    assert {"loss", "logits", "length_logits", "loss_mask"} <= model(INPUT_IDS, labels=INPUT_IDS).keys()
    assert model.decodings[0] == DECODINGS[model_type][0]
    for decoding in DECODINGS[model_type]:
        assert len(model.generate(INPUT_IDS, decoding=decoding)) == 2


def test_the_defaults_of_generate_and_the_fields_of_its_output():
    model = parallel_model("cmlm")
    assert torch.equal(model.generate(INPUT_IDS), model.generate(INPUT_IDS, **GENERATE_DEFAULTS))
    details = {"return_dict_in_generate": True, "output_passes": True}
    implied, stated = (model.generate(INPUT_IDS, **given | details) for given in ({}, GENERATE_DEFAULTS))
    for field in GENERATE_FIELDS:
        assert torch.equal(implied[field], stated[field])


def test_the_options_of_generate(store):
    model = parallel_model("cmlm")
    for options in (
        *({"mask_repeat_variant": variant} for variant in "WAF"),
        {"ranking": "joint", "length_reward": 1.5, "remove_duplicates": True, "output_scores": True},
        {"fast": True, "shortlist": [5, 6, 7], "prune_lengths": True},
        {"datastore": store, "knn_config": KNNConfig(k=2)},
        {"max_length": 4},
        {"max_new_tokens": 4},
    ):
        assert len(model.generate(INPUT_IDS, **options)) == 2
    with pytest.raises(ValueError, match="unheard_of"):  # so none of the above was merely ignored
        model.generate(INPUT_IDS, unheard_of=1)


@pytest.mark.parametrize("is_parallel", [False, True])
def test_the_pipelines_arguments_and_explanation(is_parallel, stock):
    model, tokenizer = (parallel_model("cmlm"), word_tokenizer()) if is_parallel else stock("marian")
    search = {"decoding": "mask_predict", "num_iterations": 2, "length_beam_size": 2}
    search = search if is_parallel else {"num_beams": 2}
    arguments = {"memory": [("red dog", "rot hund")], "knn_config": KNNConfig(k=2), "prefix": "old "}
    arguments |= {"fast": True, "batch_size": 2, "explain": True} | LANGUAGES
    parts = {"model": model, "tokenizer": tokenizer, "device": "cpu"}
    texts = ["red dog", "red dog tree"]
    translator = pipeline("translation_en_to_de", **parts)
    results = translator(texts, **arguments, **search)
    assert pipeline("translation", **parts, **arguments, **search)(texts) == results

    exact = results[0]
    assert {"translation_text", "source_text", "model_text", "matches", "memory_words", "flags"} <= set(exact)
    assert {"id", "source", "target", "match"} <= set(exact["matches"][0])
    assert {"word", "start", "end"} <= set(exact["memory_words"][0])
    version_4 = {"truncation": True, "return_text": True, "clean_up_tokenization_spaces": False}
    assert translator(texts, **arguments, generate_kwargs=search, **version_4) == results
    with pytest.raises(ValueError, match="unheard_of"):  # so none of the above was merely ignored
        translator(texts, unheard_of=1)


def test_the_metrics():
    tokenizer = word_tokenizer()
    judge = AutoModelForCausalLM.from_config(
        GPT2Config(vocab_size=len(tokenizer), n_embd=8, n_layer=1, n_head=1)
    )
    texts = {"predictions": ["red dog"], "references": ["red dog"], "sources": ["rot hund"]}
    promised = {
        "BleuByLength": (texts | {"edges": [5], "language": "en", "tokenize": "13a"}, {"bleu_by_length"}),
        "ContrastiveAccuracy": ({"predictions": [[0.0, -1.0]]}, {"contrastive_accuracy", "correct"}),
        "MeanPasses": ({"predictions": [2]}, {"mean_passes"}),
        "Perplexity": (
            {"predictions": ["red dog"], "model": judge, "tokenizer": tokenizer},
            {"perplexity", "mean_perplexity", "perplexities"},
        ),
        "Repeats": (
            {"predictions": [["a"]], "references": [["a"]], "long_from": 2},
            {"repeats", "repeats_short", "repeats_long", "repetition_ratio", "counts"},
        ),
        "RetrievalAccuracy": ({"predictions": [[1]], "references": [1], "k": 1}, {"retrieval_accuracy"}),
    }
    assert promised.keys() <= set(metrics.__all__)
    for name, (arguments, results) in promised.items():
        assert results <= getattr(metrics, name)().compute(**arguments).keys()


@pytest.mark.parametrize("command", COMMANDS)
def test_a_commands_flags_and_positionals(command, capsys, tmp_path, monkeypatch):
    words = COMMANDS[command].split()
    positionals = list(dict.fromkeys(word for word in words if word.isupper()))
    with pytest.raises(SystemExit, match="0"):
        main([*command.split(), "--help"])
    shown = capsys.readouterr().out
    # The parser takes a flag's first letters too, so parsing alone would miss some renames.
    assert {word for word in words if word.startswith("-")} <= set(re.findall(r"(?<=\s)-[\w-]+", shown))
    assert re.findall(r"^  ([A-Z_]+)\b", shown, re.MULTILINE)[: len(positionals)] == positionals

    monkeypatch.chdir(tmp_path)
    arguments = [f"./{word}" if word.isupper() else word for word in words]
    assert main([*command.split(), *arguments]) == 1  # a usage error would raise SystemExit


def test_the_version_flag(capsys):
    with pytest.raises(SystemExit, match="0"):
        main(["--version"])
    assert re.fullmatch(r"hf-nar \d\S+\n", capsys.readouterr().out)
