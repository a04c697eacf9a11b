"""FSMT, the port of fairseq's WMT19 models."""

import copy

from torch import nn
from transformers import PreTrainedModel, PreTrainedTokenizerBase

from .family import Encode, Family, decoding_sources


class FSMTFamily(Family):
    model_types = ("fsmt",)
    has_plain_logits = True

    def end_id(self, tokenizer: PreTrainedTokenizerBase) -> int:
        return tokenizer.sep_token_id  # its name for </s>

    def target_encoder(self, tokenizer: PreTrainedTokenizerBase) -> Encode:
        # The tokenizer encodes even `text_target` with the source's vocabulary and rules.
        encoder = copy.copy(tokenizer)
        encoder.encoder = {token: index for index, token in tokenizer.decoder.items()}
        encoder.src_lang = tokenizer.tgt_lang
        return lambda texts: encoder(texts, verbose=False)["input_ids"]

    def source_decoder(self, tokenizer: PreTrainedTokenizerBase) -> PreTrainedTokenizerBase:
        return decoding_sources(tokenizer)

    def output_layer(self, model: PreTrainedModel) -> nn.Linear:
        return model.get_decoder().output_projection  # get_output_embeddings() gives the input embedding
