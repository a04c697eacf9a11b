"""From the flags that a published checkpoint was trained with to our configuration."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from transformers import AutoConfig

from ..modeling.configuration import ParallelConfig
from .checkpoint import Checkpoint

# fairseq's offset classes start at -128 and count <s> and </s>, which ours do not.
_OFFSET_REACH = 130
_FAIRSEQ_LENGTH_CLASSES = 256


class Family(NamedTuple):
    """The architecture, layout and decoding of one published implementation's checkpoints."""

    model_type: str
    layout: str
    decoding: Mapping[str, Any]  # as its README evaluates it

    @property
    def specials(self) -> dict[str, str]:
        """The special tokens by their roles, in the order of their ids."""
        specials = {"bos_token": "<s>", "pad_token": "<pad>", "eos_token": "</s>", "unk_token": "<unk>"}
        return specials if self.layout == "fairseq" else specials | {"mask_token": "<mask>"}


_TEN_PASSES = {"decoding": "mask_predict", "num_iterations": 10, "length_beam_size": 5}
_MASK_PREDICT = Family("cmlm", "mask_predict", _TEN_PASSES)
_DISCO = Family("disco", "disco", _TEN_PASSES | {"decoding": "easy_first"})
_FAIRSEQ = Family("cmlm", "fairseq", _TEN_PASSES | {"length_beam_size": 1})
_GLAT = Family("glat", "fairseq", {"decoding": "one_pass", "length_beam_size": 1})
_FAMILIES = {
    **dict.fromkeys(("bert_transformer_seq2seq", "bert_transformer_seq2seq_big"), _MASK_PREDICT),
    **dict.fromkeys(("disco_transformer", "disco_transformer_big"), _DISCO),
    **dict.fromkeys(("cmlm_transformer", "cmlm_transformer_wmt_en_de"), _FAIRSEQ),
    **dict.fromkeys(("glat", "glat_base", "glat_6e6d512"), _GLAT),
}
_ACTIVATIONS = {
    **{name: name for name in ("relu", "gelu", "tanh", "linear", "swish")},
    **dict.fromkeys(("gelu_accurate", "gelu_fast"), "gelu_new"),
    "relu_squared": "relu2",
}
# Each changes the function that the weights compute.
_REFUSED = (
    "adaptive_input",
    "adaptive_softmax_cutoff",
    "base_layers",
    "cross_self_attention",
    "decoder_xformers_att_config",
    "encoder_xformers_att_config",
    "layernorm_embedding",
    "no_cross_attention",
    "no_dec_token_positional_embeddings",
    "no_enc_token_positional_embeddings",
    "no_token_positional_embeddings",
    "remove_head",
    "scale_attn",
    "scale_fc",
    "scale_heads",
    "scale_resids",
)
_MUST_EQUAL = {
    "decoder_embed_dim": "encoder_embed_dim",
    "decoder_output_dim": "encoder_embed_dim",
    "decoder_ffn_embed_dim": "encoder_ffn_embed_dim",
    "decoder_attention_heads": "encoder_attention_heads",
}
_NEEDED = (
    "encoder_embed_dim",
    "encoder_ffn_embed_dim",
    "encoder_attention_heads",
    "encoder_layers",
    "decoder_layers",
)


def family_of(flags: Mapping[str, Any]) -> Family:
    architecture = flags.get("arch") or flags.get("_name")
    if architecture not in _FAMILIES:
        raise ValueError(f"--arch {architecture} cannot be imported. These can: {', '.join(_FAMILIES)}.")
    family = _FAMILIES[architecture]
    return family._replace(model_type="ccan") if flags.get("decoder_layers_to_apply_local") else family


def configuration(checkpoint: Checkpoint, family: Family) -> ParallelConfig:
    flags, is_fairseq = checkpoint.flags, family.layout == "fairseq"
    _refuse_other_architectures(flags, family)
    is_joined = bool(flags.get("share_all_embeddings"))
    # A target's <s> takes up a position.
    limits = (
        flags.get("max_source_positions") or 1024,
        (flags.get("max_target_positions") or 1024) - is_fairseq,
    )
    settings = {
        "layout": family.layout,
        "vocab_size": _rows(checkpoint, "decoder.embed_tokens.weight"),
        "source_vocab_size": None if is_joined else _rows(checkpoint, "encoder.embed_tokens.weight"),
        "tie_word_embeddings": is_joined or bool(flags.get("share_decoder_input_output_embed")),
        "d_model": flags["encoder_embed_dim"],
        "ffn_dim": flags["encoder_ffn_embed_dim"],
        "attention_heads": flags["encoder_attention_heads"],
        "encoder_layers": flags["encoder_layers"],
        "decoder_layers": flags["decoder_layers"],
        "max_position_embeddings": min(limits),
        "normalize_before": bool(flags.get("encoder_normalize_before")),
        "mask_token_id": len(family.specials) - 1,
    }
    for name in ("dropout", "attention_dropout", "label_smoothing"):
        if flags.get(name) is not None:
            settings[name] = float(flags[name])
    settings |= _fairseq_settings(checkpoint, family) if is_fairseq else _mask_predict_settings(checkpoint)
    return AutoConfig.for_model(family.model_type, **settings)


def _mask_predict_settings(checkpoint: Checkpoint) -> dict[str, Any]:
    """The configuration's settings for a checkpoint of the Mask-Predict code.

    That code ignores its flags for the activation, the embeddings' scale and the kind of positions.
    """
    settings: dict[str, Any] = {
        "activation_function": "gelu",
        "layer_norm_eps": 1e-12,
        "scale_embedding": False,
        "length_classes": _rows(checkpoint, "encoder.embed_lengths.weight"),
    }
    if local := checkpoint.flags.get("decoder_layers_to_apply_local"):
        numbers = {int(number) - 1 for number in local.split(",")}
        settings["local_layers"] = [i for i in range(checkpoint.flags["decoder_layers"]) if i in numbers]
        settings["radius"] = checkpoint.flags.get("win_size", 3)
    return settings


def _fairseq_settings(checkpoint: Checkpoint, family: Family) -> dict[str, Any]:
    flags, classes = checkpoint.flags, _rows(checkpoint, "decoder.embed_length.weight")
    activation = flags.get("activation_fn") or "relu"
    if activation not in _ACTIVATIONS:
        raise ValueError(f"--activation-fn {activation} cannot be reproduced.")
    if family == _FAIRSEQ and classes != _FAIRSEQ_LENGTH_CLASSES:
        raise ValueError(
            f"It has {classes} length classes where fairseq has {_FAIRSEQ_LENGTH_CLASSES}, so it comes from "
            "a changed cmlm_transformer, which cannot be reproduced."
        )
    lengths = (
        {"max_length_offset": _OFFSET_REACH}
        if flags.get("pred_length_offset")
        else {"length_classes": classes}
    )
    return lengths | {
        "activation_function": _ACTIVATIONS[activation],
        # GLAT's code never scales, whatever the flag says.
        "scale_embedding": family == _FAIRSEQ and not flags.get("no_scale_embedding"),
        "length_loss_weight": float(flags.get("length_loss_factor") or 0.1),
    }


def _refuse_other_architectures(flags: Mapping[str, Any], family: Family) -> None:
    if missing := [name for name in _NEEDED if not isinstance(flags.get(name), int)]:
        raise ValueError(f"Its settings lack {_spelled(missing[0])}.")
    refused = [_spelled(name) for name in _REFUSED if flags.get(name)]
    refused += [
        f"a {_spelled(name)} that differs from {_spelled(other)}"
        for name, other in _MUST_EQUAL.items()
        if flags.get(name) not in (None, flags[other])
    ]
    if bool(flags.get("encoder_normalize_before")) != bool(flags.get("decoder_normalize_before")):
        refused.append("only one of --encoder-normalize-before and --decoder-normalize-before")
    if flags.get("decoder_normalize_before"):
        if flags.get("no_decoder_final_norm"):
            refused.append("--no-decoder-final-norm")
        if "share_layers" in flags and family.layout != "fairseq":  # only DisCo's repository has this flag
            refused.append("--decoder-normalize-before in DisCo's code")
    if family == _GLAT and not flags.get("src_embedding_copy"):
        refused.append("--arch glat without --src-embedding-copy")
    if family != _GLAT and flags.get("src_embedding_copy"):
        refused.append("--src-embedding-copy")
    if refused:
        raise ValueError(f"It was trained with {' and '.join(refused)}, which cannot be reproduced.")


def _spelled(name: str) -> str:
    return "--" + name.replace("_", "-")


def _rows(checkpoint: Checkpoint, name: str) -> int:
    if name not in checkpoint.weights:
        raise ValueError(f"It lacks the tensor {name}.")
    return len(checkpoint.weights[name])
