"""Marian: BART with sinusoids, and without the norm after the embeddings."""

from transformers import PreTrainedModel

from . import bart
from .family import Family
from .weights import ParallelWeights


def _parallel_weights(model: PreTrainedModel, max_tokens: int) -> ParallelWeights:
    if not model.config.share_encoder_decoder_embeddings:
        raise ValueError("A Marian model with separate vocabularies cannot be converted.")
    return bart.parallel_weights(model, max_tokens)


class MarianFamily(Family):
    model_types = ("marian",)
    has_plain_logits = True
    plain_weights = staticmethod(bart.plain_weights)
    parallel_weights = staticmethod(_parallel_weights)
