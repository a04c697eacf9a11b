"""Making the parallel models known as a family, and to the Auto classes."""

from typing import TypeVar

from transformers import AutoTokenizer

from ..families.registry import FAMILIES
from .architectures import add_architecture
from .base import ParallelTranslationModel
from .ccan import CCANForConditionalGeneration
from .cmlm import CMLMForConditionalGeneration
from .configuration import ParallelConfig
from .ctc import CTCForConditionalGeneration
from .ctc_family import CTCFamily
from .disco import DisCoForConditionalGeneration
from .family import ParallelFamily
from .glat import GLATForConditionalGeneration
from .tokenization import MosesBPETokenizer

ModelClass = TypeVar("ModelClass", bound=type[ParallelTranslationModel])


def register_model(model_class: ModelClass) -> ModelClass:
    """Offer a subclass of a parallel model to the Auto classes, the pipeline and `hf-nar train`.

    Its `config_class` needs a `model_type` of its own, which is the architecture's name.
    """
    if not (isinstance(model_class, type) and issubclass(model_class, ParallelTranslationModel)):
        raise TypeError(f"register_model takes a subclass of a parallel model, not {model_class!r}.")
    add_architecture(model_class)
    return model_class


def register() -> None:
    FAMILIES.extend([ParallelFamily(), CTCFamily()])
    for model in (
        CMLMForConditionalGeneration,
        DisCoForConditionalGeneration,
        CCANForConditionalGeneration,
        GLATForConditionalGeneration,
        CTCForConditionalGeneration,
    ):
        add_architecture(model)
    # No checkpoint has the base configuration, so this is found by its name alone and is nobody's default.
    AutoTokenizer.register(ParallelConfig, MosesBPETokenizer)
