"""Decoder-only models, whose source is a prompt that they continue."""

from typing import Any

import torch
from torch import nn
from transformers import PreTrainedConfig, PreTrainedModel, PreTrainedTokenizerBase
from transformers.models.auto.modeling_auto import MODEL_FOR_MASKED_LM_MAPPING_NAMES

from .directions import Direction
from .family import Family
from .forcing import Pairs
from .logits import is_plain
from .prefill import can_prefill, shared_start
from .prompts import whole_prompt

_WITH_PLAIN_LOGITS = (
    "gemma3",
    "gemma3_text",
    "gpt2",
    "hunyuan_v1_dense",
    "llama",
    "mistral",
    "qwen2",
    "qwen3",
)
# A chat model's own settings are for conversation, and its penalty would count the prompt's words too.
_PLAIN_SEARCH = {
    "do_sample": False,
    "repetition_penalty": 1.0,
    "no_repeat_ngram_size": 0,
    "max_new_tokens": None,
    "use_cache": True,
}


class DecoderOnlyFamily(Family):
    """The family of all causal language models. The sources of its `Pairs` are whole prompts."""

    is_decoder_only = True

    def serves(self, model: PreTrainedModel) -> bool:
        config = model.config
        is_encoder = config.model_type in MODEL_FOR_MASKED_LM_MAPPING_NAMES
        return not config.is_encoder_decoder and not is_encoder and model.can_generate()

    def direction(
        self,
        config: PreTrainedConfig,
        tokenizer: PreTrainedTokenizerBase,
        src_lang: str | None,
        tgt_lang: str | None,
        prefix: str | None,
    ) -> Direction:
        if not (src_lang and tgt_lang):
            raise ValueError("A decoder-only model is told its languages: give src_lang and tgt_lang.")
        prompt = whole_prompt(config.name_or_path, tokenizer, src_lang, tgt_lang, prefix)
        return Direction(tokenizer, prompt, dict(_PLAIN_SEARCH))

    def can_scan(self, model: PreTrainedModel) -> bool:
        config = model.config.get_text_config()
        is_capped = getattr(config, "final_logit_softcapping", None) is not None
        is_known = model.config.model_type in _WITH_PLAIN_LOGITS
        return is_known and not is_capped and is_plain(self.output_layer(model))

    def _force(
        self, model: PreTrainedModel, start_id: int, pairs: Pairs, with_logits: bool = True
    ) -> tuple[torch.Tensor, torch.Tensor]:
        lengths, labels = pairs.attention_mask.sum(dim=1, keepdim=True), pairs.labels
        places = lengths + torch.arange(labels.shape[1], device=labels.device)
        rows = nn.functional.pad(pairs.input_ids, (0, labels.shape[1])).scatter(1, places, labels)
        # No token sees those after it, so padding on the right needs no mask.
        rows = rows[:, : int(places[pairs.real].max())]
        inputs: dict[str, Any] = {"use_cache": False}
        if can_prefill(model):
            shared, cache = shared_start(model, rows[:, : int(lengths.min())].tolist())
            cache.batch_repeat_interleave(len(rows))
            inputs, rows, places = {"cache": cache, "use_cache": True}, rows[:, shared:], places - shared
        before_labels = (places - 1).clamp(max=rows.shape[1] - 1)[..., None]
        states: list[torch.Tensor] = []

        def keep(_: nn.Module, given: tuple[torch.Tensor]) -> torch.Tensor:
            states.append(given[0].take_along_dim(before_labels.to(given[0].device), dim=1))
            return states[0] if with_logits else states[0][:, :0]

        with self.output_layer(model).register_forward_pre_hook(keep):
            logits = model(input_ids=rows, **inputs).logits
        return states[0], logits
