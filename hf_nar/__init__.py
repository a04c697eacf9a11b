"""Translation memory without training, and parallel translation, for Hugging Face Transformers.

Importing this package registers `pipeline("translation")` and the models with the Auto classes.
Only the names in `__all__` are public.
"""

from .generation.logits_processor import KNNLogitsProcessor
from .modeling import auto as _auto
from .modeling.ccan import CCANConfig, CCANForConditionalGeneration
from .modeling.cmlm import CMLMConfig, CMLMForConditionalGeneration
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
    "Datastore",
    "DisCoConfig",
    "DisCoForConditionalGeneration",
    "GLATConfig",
    "GLATForConditionalGeneration",
    "KNNConfig",
    "KNNLogitsProcessor",
]

_auto.register()
_task.register()
