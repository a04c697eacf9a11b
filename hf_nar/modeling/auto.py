"""Making the parallel models known as a family, and to the Auto classes."""

from transformers import AutoConfig, AutoModel, AutoModelForSeq2SeqLM, AutoTokenizer

from ..families.registry import FAMILIES
from .ccan import CCANForConditionalGeneration
from .cmlm import CMLMForConditionalGeneration
from .configuration import ParallelConfig
from .disco import DisCoForConditionalGeneration
from .family import ParallelFamily
from .glat import GLATForConditionalGeneration
from .tokenization import MosesBPETokenizer


def register() -> None:
    FAMILIES.append(ParallelFamily())
    for model in (
        CMLMForConditionalGeneration,
        DisCoForConditionalGeneration,
        CCANForConditionalGeneration,
        GLATForConditionalGeneration,
    ):
        AutoConfig.register(model.config_class.model_type, model.config_class)
        AutoModel.register(model.config_class, model)
        AutoModelForSeq2SeqLM.register(model.config_class, model)
    # No checkpoint has the base configuration, so this is found by its name alone and is nobody's default.
    AutoTokenizer.register(ParallelConfig, MosesBPETokenizer)
