"""Translation memory without training, and parallel translation, for Hugging Face Transformers.

Importing this package registers `pipeline("translation")`. Only the names in `__all__` are public.
"""

from .generation.logits_processor import KNNLogitsProcessor
from .pipeline import task as _task
from .retrieval.config import KNNConfig
from .retrieval.datastore import Datastore

__all__ = ["Datastore", "KNNConfig", "KNNLogitsProcessor"]

_task.register()
