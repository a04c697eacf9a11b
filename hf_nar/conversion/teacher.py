"""Starting an autoregressive teacher from a parallel model's weights."""

import re

from transformers import (
    BlenderbotConfig,
    BlenderbotForConditionalGeneration,
    GenerationConfig,
    PreTrainedModel,
)

from ..retrieval.states import is_parallel

# Blenderbot is the stock layout that equals ours: pre-norm, with learned positions and no norm after them.
_SAME_LAYOUT = {
    "normalize_before": True,
    "tie_word_embeddings": True,
    "normalize_embedding": False,
    "rms_norm": False,
    "gated_ffn": False,
    "output_bias": False,
    "relative_reach": 0,
    "head_dim": None,
    "layout": None,
}
_SAME_SETTINGS = (
    "vocab_size",
    "d_model",
    "encoder_layers",
    "decoder_layers",
    "max_position_embeddings",
    "activation_function",
    "scale_embedding",
    "dropout",
    "attention_dropout",
    "pad_token_id",
    "eos_token_id",
)
_OUR_NAMES = {
    r"^(lm_head|model\.shared|model\.\w+\.embed_tokens)": "embed_tokens",
    r"^model\.": "",
    r"self_attn_layer_norm": "self_residual.norm",
    r"encoder_attn_layer_norm": "cross_residual.norm",
    r"final_layer_norm": "feed_forward_residual.norm",
    r"layer_norm": "norm",
    r"self_attn": "self_attention",
    r"encoder_attn": "cross_attention",
    r"q_proj": "query",
    r"k_proj": "key",
    r"v_proj": "value",
    r"out_proj": "output",
    r"fc1": "expand",
    r"fc2": "contract",
}


def convert_to_teacher(model: PreTrainedModel) -> PreTrainedModel:
    """A stock model with the same vocabulary and encoder. Its decoder must be fine-tuned to look one way."""
    ours = model.config
    if not is_parallel(model) or any(getattr(ours, name) != value for name, value in _SAME_LAYOUT.items()):
        raise ValueError("A teacher can start only from a parallel model that was trained here from scratch.")
    tokens = {"decoder_start_token_id": ours.mask_token_id, "bos_token_id": None, "forced_eos_token_id": None}
    config = BlenderbotConfig(
        **{name: getattr(ours, name) for name in _SAME_SETTINGS},
        **{f"{side}_ffn_dim": ours.ffn_dim for side in ("encoder", "decoder")},
        **{f"{side}_attention_heads": ours.attention_heads for side in ("encoder", "decoder")},
        **tokens,
        encoder_no_repeat_ngram_size=0,
    )
    teacher, weights = BlenderbotForConditionalGeneration(config), model.state_dict()
    weights["final_logits_bias"] = teacher.final_logits_bias
    for side in ("encoder", "decoder"):  # it scales its words alone
        name = f"{side}.embed_positions.weight"
        weights[name] = weights[name] * getattr(model, side).scale
    teacher.load_state_dict({name: weights[_our_name(name)] for name in teacher.state_dict()})
    ends = {"pad_token_id": ours.pad_token_id, "eos_token_id": ours.eos_token_id}
    teacher.generation_config = GenerationConfig(**tokens, **ends)
    return teacher.eval()


def _our_name(name: str) -> str:
    for theirs, ours in _OUR_NAMES.items():
        name = re.sub(theirs, ours, name)
    return name
