"""Starting an autoregressive teacher from a parallel model's weights."""

from transformers import (
    BlenderbotConfig,
    BlenderbotForConditionalGeneration,
    GenerationConfig,
    PreTrainedModel,
)

from ..families.bart import bart_layer_parts
from ..families.registry import family_of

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


def convert_to_teacher(model: PreTrainedModel) -> PreTrainedModel:
    """A stock model with the same vocabulary and encoder. Its decoder must be fine-tuned to look one way."""
    ours = model.config
    if not family_of(model).is_parallel or any(
        getattr(ours, name) != value for name, value in _SAME_LAYOUT.items()
    ):
        raise ValueError("A teacher can start only from a parallel model that was trained here from scratch.")
    tokens = {"decoder_start_token_id": ours.mask_token_id, "bos_token_id": None, "forced_eos_token_id": None}
    config = BlenderbotConfig(
        **{name: getattr(ours, name) for name in _SAME_SETTINGS},
        **{f"{side}_ffn_dim": ours.ffn_dim for side in ("encoder", "decoder")},
        **{f"{side}_attention_heads": ours.attention_heads for side in ("encoder", "decoder")},
        **tokens,
        encoder_no_repeat_ngram_size=0,
    )
    teacher = BlenderbotForConditionalGeneration(config)
    teacher.get_input_embeddings().load_state_dict(model.embed_tokens.state_dict())
    for own, theirs in ((model.encoder, teacher.get_encoder()), (model.decoder, teacher.get_decoder())):
        # It scales its words alone.
        theirs.embed_positions.load_state_dict({"weight": own.embed_positions.weight * own.scale})
        for name, module in [*bart_layer_parts(theirs), ("norm", theirs.layer_norm)]:
            module.load_state_dict(own.get_submodule(name).state_dict())
    ends = {"pad_token_id": ours.pad_token_id, "eos_token_id": ours.eos_token_id}
    teacher.generation_config = GenerationConfig(**tokens, **ends)
    return teacher.eval()
