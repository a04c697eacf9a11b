"""Translation memory without training, and parallel translation, for Hugging Face Transformers.

Importing this package registers `pipeline("translation")` and the models with the Auto classes.
Only the names in `__all__` are public.
"""

from .generation.decodings import register_decoding
from .generation.logits_processor import KNNLogitsProcessor
from .generation.refinement import DecodingState
from .modeling import auto as _auto
from .modeling.auto import register_model
from .modeling.base import ParallelTranslationModel
from .modeling.ccan import CCANConfig, CCANForConditionalGeneration
from .modeling.cmlm import CMLMConfig, CMLMForConditionalGeneration
from .modeling.configuration import ParallelConfig
from .modeling.ctc import CTCConfig, CTCForConditionalGeneration
from .modeling.disco import DisCoConfig, DisCoForConditionalGeneration
from .modeling.glat import GLATConfig, GLATForConditionalGeneration
from .pipeline import task as _task
from .retrieval.config import KNNConfig
from .retrieval.datastore import Datastore

__all__ = [
    "CCANConfig",
    "CCANForConditionalGeneration",
    "CMLMConfig",
    "CMLMForConditionalGeneration",
    "CTCConfig",
    "CTCForConditionalGeneration",
    "Datastore",
    "DecodingState",
    "DisCoConfig",
    "DisCoForConditionalGeneration",
    "GLATConfig",
    "GLATForConditionalGeneration",
    "KNNConfig",
    "KNNLogitsProcessor",
    "ParallelConfig",
    "ParallelTranslationModel",
    "register_decoding",
    "register_model",
]

_auto.register()
_task.register()
