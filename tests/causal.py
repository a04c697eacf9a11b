"""Tiny random decoder-only models, with tokenizers of the two usual kinds."""

from functools import cache

import tokenizers
import torch
import transformers as hf

from tests.tiny import toy_pairs

CHATML = (
    "{% for turn in messages %}<|im_start|>{{ turn.role }}\n{{ turn.content }}<|im_end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}"
)
_SPECIALS = ["<unk>", "<s>", "</s>", "<|im_start|>", "<|im_end|>"]
_SIZE = {
    "hidden_size": 16, "intermediate_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2,
    "num_key_value_heads": 1, "head_dim": 8,
}  # fmt: skip
# Between them: rotary and learnt positions, a sliding window, capped logits and a recurrent layer.
KINDS = {
    "llama": _SIZE,
    "gpt2": {"n_embd": 16, "n_layer": 2, "n_head": 2},
    "gemma2": _SIZE | {"sliding_window": 8, "final_logit_softcapping": 2.0},
    "lfm2": _SIZE | {"layer_types": ["conv", "full_attention"], "block_multiple_of": 8},
}


@cache
def tokenizer(style="bytes", chat_template=CHATML):
    """Byte-level as GPT-2's, or with Llama's start token and space in front. Neither has a padding token."""
    backend = tokenizers.Tokenizer(tokenizers.models.BPE(unk_token="<unk>"))
    if style == "bytes":
        backend.pre_tokenizer = tokenizers.pre_tokenizers.ByteLevel(add_prefix_space=False)
        backend.decoder = tokenizers.decoders.ByteLevel()
        alphabet = tokenizers.pre_tokenizers.ByteLevel.alphabet()
    else:
        backend.pre_tokenizer = tokenizers.pre_tokenizers.Metaspace(prepend_scheme="first")
        backend.decoder = tokenizers.decoders.Metaspace(prepend_scheme="first")
        backend.post_processor = tokenizers.processors.TemplateProcessing(
            "<s> $A", special_tokens=[("<s>", 1)]
        )
        alphabet = ["\n", *map(chr, range(33, 127))]
    lines = [f"English: {source} German: {target}" for source, target in toy_pairs(60)]
    lines += ["Translate this from English to German. Reply with the translation only"] * 5
    trainer = tokenizers.trainers.BpeTrainer(
        special_tokens=_SPECIALS, initial_alphabet=alphabet, show_progress=False
    )
    backend.train_from_iterator(lines, trainer)
    made = hf.PreTrainedTokenizerFast(
        tokenizer_object=backend, unk_token="<unk>", bos_token="<s>", eos_token="</s>"
    )
    made.add_tokens(["<think>", ".\n"])
    made.chat_template = chat_template
    return made


@cache
def model(kind="llama", name="", style="bytes"):
    """Tests must not change it."""
    torch.manual_seed(0)
    ids = {
        "vocab_size": len(tokenizer(style)) + 3,
        "bos_token_id": 1,
        "eos_token_id": 2,
        "pad_token_id": None,
    }
    config = hf.AutoConfig.for_model(kind, **KINDS[kind], **ids, initializer_range=0.3, name_or_path=name)
    return hf.AutoModelForCausalLM.from_config(config).eval()
