"""Making the parallel models known to the Auto classes."""

from transformers import AutoConfig, AutoModel, AutoModelForSeq2SeqLM

from .ccan import CCANForConditionalGeneration
from .cmlm import CMLMForConditionalGeneration
from .disco import DisCoForConditionalGeneration
from .glat import GLATForConditionalGeneration


def register() -> None:
    for model in (
        CMLMForConditionalGeneration,
        DisCoForConditionalGeneration,
        CCANForConditionalGeneration,
        GLATForConditionalGeneration,
    ):
        AutoConfig.register(model.config_class.model_type, model.config_class)
        AutoModel.register(model.config_class, model)
        AutoModelForSeq2SeqLM.register(model.config_class, model)
