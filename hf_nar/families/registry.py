"""Finding a model's family."""

from torch import nn
from transformers import PreTrainedModel

from .bart import BartFamily
from .decoder_only import DecoderOnlyFamily
from .family import Family
from .fsmt import FSMTFamily
from .marian import MarianFamily
from .mbart import MBartFamily
from .t5 import T5Family

# The last one that serves a model is its family.
FAMILIES: list[Family] = [
    DecoderOnlyFamily(),
    T5Family(),
    BartFamily(),
    MarianFamily(),
    MBartFamily(),
    FSMTFamily(),
]
_UNKNOWN = Family()


def family_of(model: PreTrainedModel) -> Family:
    return next((family for family in reversed(FAMILIES) if family.serves(model)), _UNKNOWN)


def output_layer(model: PreTrainedModel) -> nn.Linear:
    return family_of(model).output_layer(model)
