"""A toy corpus, and tiny random models of every family with real tokenizers."""

import io
import json
import random
import string

import sentencepiece
import tokenizers
import torch
import transformers as hf

import hf_nar  # noqa: F401  (registers the parallel models)

STOCK_FAMILIES = ["t5", "marian", "marian_separate", "bart", "mbart", "mbart50", "m2m100", "nllb", "fsmt"]
LENGTH_FAMILIES = ["cmlm", "disco", "ccan", "glat"]  # which predict a length
PARALLEL_FAMILIES = [*LENGTH_FAMILIES, "ctc"]
LANGUAGES = {"src_lang": "en", "tgt_lang": "de"}
WORDS = {
    "red": "rot", "green": "gruen", "small": "klein", "large": "gross", "house": "haus", "dog": "hund",
    "cat": "katze", "tree": "baum", "file": "datei", "window": "fenster", "open": "offen", "save": "sichern",
    "old": "alt", "new": "neu", "table": "tisch", "water": "wasser",
}  # fmt: skip


def toy_pairs(count, seed=0, lengths=(2, 6)):
    """Word-for-word translations with distinct sources."""
    rng, pairs = random.Random(seed), {}
    while len(pairs) < count:
        words = rng.sample(sorted(WORDS), rng.randint(*lengths))
        pairs[" ".join(words)] = " ".join(WORDS[word] for word in words)
    return list(pairs.items())


PAIRS = toy_pairs(24)
_CHARACTERS = string.ascii_letters + string.digits + ".,:;!?%()$-"


def word_tokenizer():
    """One token for each toy word, and for each character of other words."""
    specials = ["<s>", "<pad>", "</s>", "<unk>", "<mask>"]
    pieces = [f"▁{word}" for pair in WORDS.items() for word in pair] + ["▁", *_CHARACTERS]
    backend = tokenizers.Tokenizer(
        tokenizers.models.Unigram([(p, -1.0) for p in specials + pieces], unk_id=3)
    )
    backend.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace()
    backend.decoder = tokenizers.decoders.Metaspace()
    backend.post_processor = tokenizers.processors.TemplateProcessing("$A </s>", special_tokens=[("</s>", 2)])
    names = ["bos_token", "pad_token", "eos_token", "unk_token", "mask_token"]
    return hf.PreTrainedTokenizerFast(tokenizer_object=backend, **dict(zip(names, specials, strict=True)))


def parallel_model(family, seed=0, **settings):
    torch.manual_seed(seed)
    size = {"d_model": 16, "ffn_dim": 32, "attention_heads": 2, "encoder_layers": 1, "decoder_layers": 2}
    limits = {"vocab_size": len(word_tokenizer()), "max_position_embeddings": 64, "max_length_offset": 4}
    own = {"radius": 1} if family == "ccan" else {}
    config = hf.AutoConfig.for_model(family, **(size | limits | own | {"init_std": 0.3} | settings))
    return hf.AutoModelForSeq2SeqLM.from_config(config).eval()


def stock_model(family, folder, seed=0):
    """The model and its tokenizer. Tokenizers that need files get them in `folder`."""
    tokenizer = _stock_tokenizer(family, folder)
    torch.manual_seed(seed)
    ids = {"pad_token_id": tokenizer.pad_token_id, "eos_token_id": 1 if family == "t5" else 2}
    if family == "t5":
        task = {"prefix": "to German: ", "num_beams": 2, "early_stopping": True}
        config = hf.T5Config(
            vocab_size=len(tokenizer), d_model=16, d_kv=8, d_ff=32, num_layers=2,
            num_heads=2, decoder_start_token_id=0, task_specific_params={"translation_en_to_de": task}, **ids,
        )  # fmt: skip
        return hf.AutoModelForSeq2SeqLM.from_config(config).eval(), tokenizer

    settings = {
        "d_model": 16, "encoder_layers": 1, "decoder_layers": 2, "encoder_ffn_dim": 32, "decoder_ffn_dim": 32,
        "encoder_attention_heads": 2, "decoder_attention_heads": 2, "max_position_embeddings": 64,
        "init_std": 0.3, "decoder_start_token_id": 2, "forced_eos_token_id": None, **ids,
    }  # fmt: skip
    kind = {"marian_separate": "marian", "mbart50": "mbart", "m2m100": "m2m_100", "nllb": "m2m_100"}
    if family == "fsmt":
        settings |= {"src_vocab_size": len(tokenizer.encoder), "tgt_vocab_size": len(tokenizer.decoder)}
    else:
        settings["vocab_size"] = len(tokenizer) + (110 if family == "m2m100" else 0)
    if family.startswith("marian"):
        settings["decoder_start_token_id"] = tokenizer.pad_token_id
    if family == "marian_separate":
        settings |= {"share_encoder_decoder_embeddings": False, "decoder_vocab_size": len(tokenizer)}
    model = hf.AutoModelForSeq2SeqLM.from_config(
        hf.AutoConfig.for_model(kind.get(family, family), **settings)
    )
    model.generation_config = hf.GenerationConfig(
        decoder_start_token_id=settings["decoder_start_token_id"], **ids
    )
    return model.eval(), tokenizer


def _stock_tokenizer(family, folder):
    def write(name, content):
        (folder / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())
        return str(folder / name)

    def numbered(tokens):
        return {token: index for index, token in enumerate(tokens)}

    specials = ["<s>", "<pad>", "</s>", "<unk>"]
    pieces = [f"▁{word}" for pair in WORDS.items() for word in pair] + ["▁", *_CHARACTERS]
    if family == "t5":
        vocab = [(piece, -1.0) for piece in ["<pad>", "</s>", "<unk>", *pieces, "▁to", "▁German"]]
        return hf.T5Tokenizer(vocab=vocab, extra_ids=0)
    if family in ("mbart", "mbart50"):
        kind = hf.MBartTokenizer if family == "mbart" else hf.MBart50Tokenizer
        return kind(vocab=[(piece, -1.0) for piece in specials + pieces])
    if family == "bart":
        return hf.BartTokenizer(vocab=numbered([*specials, "<mask>", "Ġ", *_CHARACTERS]), merges=[])
    if family == "nllb":
        codes = ["eng_Latn", "deu_Latn", "zho_Hans", "zho_Hant", "arb_Arab"]
        return hf.NllbTokenizer(
            vocab=numbered([*specials, "▁", *_CHARACTERS]), merges=[], extra_special_tokens=codes
        )
    if family == "fsmt":
        letters = [*_CHARACTERS, *(f"{character}</w>" for character in _CHARACTERS)]
        files = (
            write("src.json", numbered(specials + letters)),
            write("tgt.json", numbered(specials + letters[::-1])),
        )
        return hf.FSMTTokenizer(["en", "de"], *files, write("merges.txt", b""))

    trained = io.BytesIO()
    lines = [text for pair in toy_pairs(100) for text in pair] + [_CHARACTERS]
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines), model_writer=trained, vocab_size=110, character_coverage=1.0,
        hard_vocab_limit=False, minloglevel=2, num_threads=1,
    )  # fmt: skip
    model = sentencepiece.SentencePieceProcessor(model_proto=trained.getvalue())
    pieces = [model.id_to_piece(index) for index in range(3, len(model))]
    spm, vocab = write("pieces.spm", trained.getvalue()), write("vocab.json", numbered(specials + pieces))
    if family == "m2m100":
        return hf.M2M100Tokenizer(vocab, spm)
    own = {
        "target_vocab_file": write("target.json", numbered(specials + pieces[::-1])),
        "separate_vocabs": True,
    }
    return hf.MarianTokenizer(
        spm, spm, vocab, source_lang="en", target_lang="de", **(own if "_" in family else {})
    )
