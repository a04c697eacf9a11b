"""From a published checkpoint's tensors to ours."""

import math
import re
from collections.abc import Iterator

import torch
from torch import nn

from ..modeling.base import ParallelTranslationModel
from .checkpoint import Checkpoint

# In this order, each on the result of those before it.
_RENAMES = {
    r"\.gamma$": ".weight",
    r"\.beta$": ".bias",
    r"\.(self_attn_layer_norm|layer_norms\.0)\.": ".self_residual.norm.",
    r"\.encoder_attn_layer_norm\.": ".cross_residual.norm.",
    r"\.(final_layer_norm|layer_norms\.1)\.": ".feed_forward_residual.norm.",
    r"coder\.layer_norm\.": "coder.norm.",
    r"\.self_attn\.": ".self_attention.",
    r"\.encoder_attn\.": ".cross_attention.",
    r"\.q_proj\.": ".query.",
    r"\.k_proj\.": ".key.",
    r"\.v_proj\.": ".value.",
    r"\.out_proj\.": ".output.",
    r"\.gate_linear\.": ".gate.",
    r"\.fc1\.": ".expand.",
    r"\.fc2\.": ".contract.",
    r"^encoder\.embed_tokens\.": "embed_source.",
    r"^decoder\.embed_tokens\.": "embed_tokens.",
    r"^decoder\.(embed_out|output_projection\.weight)$": "lm_head.weight",
    r"^(encoder\.embed_lengths|decoder\.embed_length)\.": "length_head.",
    r"^decoder\.copy_attn\.": "copy_query.",
}
_NOT_WEIGHTS = (".version", "._float_tensor")
# fairseq counts positions from the padding id plus one.
_FIRST_POSITION = 2
_NEVER = -100.0  # as a bias


def load_weights(model: ParallelTranslationModel, checkpoint: Checkpoint) -> None:
    config, wanted = model.config, model.state_dict()
    weights = dict(_renamed(checkpoint, config.decoder_layers))
    if config.source_vocab_size is None:
        weights.pop("embed_source.weight", None)
    if config.tie_word_embeddings:
        weights["lm_head.weight"] = weights["embed_tokens.weight"]
    for side in ("encoder", "decoder"):
        name = f"{side}.embed_positions.weight"
        is_learned = config.layout != "fairseq" or checkpoint.flags.get(f"{side}_learned_pos")
        end = _FIRST_POSITION + len(wanted[name])
        if not is_learned:
            weights[name] = _sinusoids(end, config.d_model)
        if name in weights:
            # We scale words and positions together, and fairseq only the words.
            weights[name] = weights[name][_FIRST_POSITION:end] / model.decoder.scale
    weights |= _length_weights(model, weights["length_head.weight"])
    weights |= {name: count for name, count in wanted.items() if name.startswith("updates.")}

    for problem, names in (
        ("has a tensor that its architecture has no place for", weights.keys() - wanted.keys()),
        ("lacks a tensor", wanted.keys() - weights.keys()),
        (
            "has a tensor of another shape than its settings give",
            {name for name in weights.keys() & wanted.keys() if weights[name].shape != wanted[name].shape},
        ),
    ):
        if names:
            raise ValueError(f"It {problem}: {min(names)}.")
    model.load_state_dict(weights)


def _renamed(checkpoint: Checkpoint, decoder_layers: int) -> Iterator[tuple[str, torch.Tensor]]:
    for name, weight in checkpoint.weights.items():
        if name.endswith(_NOT_WEIGHTS):
            continue
        for pattern, replacement in _RENAMES.items():
            name = re.sub(pattern, replacement, name)
        copies = [name]
        if checkpoint.flags.get("share_layers") and name.startswith("decoder.layers.0."):
            copies = [name.replace(".0.", f".{layer}.", 1) for layer in range(decoder_layers)]
        for copy in copies:
            attention, is_fused, kind = copy.partition("in_proj_")
            if is_fused:
                names = (f"{attention}{part}.{kind}" for part in ("query", "key", "value"))
                yield from zip(names, weight.chunk(3), strict=True)
            else:
                yield copy, weight


def _length_weights(model: ParallelTranslationModel, table: torch.Tensor) -> dict[str, torch.Tensor]:
    classes = model.length_head.out_features
    bias = torch.zeros(classes)
    bias[len(table) :] = _NEVER
    weights = {
        "length_head.weight": nn.functional.pad(table, (0, 0, 0, classes - len(table))),
        "length_head.bias": bias,
    }
    if model.length_token is not None:  # the first row is that token, and no length
        weights["length_token.weight"], bias[0] = table[:1], _NEVER
    return weights


def _sinusoids(positions: int, width: int) -> torch.Tensor:
    """Position embeddings as fairseq makes them: all the sines, then all the cosines."""
    half = width // 2
    frequencies = (torch.arange(half) * -(math.log(10000) / (half - 1))).exp()
    angles = torch.arange(positions)[:, None] * frequencies
    return nn.functional.pad(torch.cat([angles.sin(), angles.cos()], dim=1), (0, width % 2))
