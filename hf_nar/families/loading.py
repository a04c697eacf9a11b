"""Loading a model of any family, in a precision that suits its device."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from weakref import WeakSet

import huggingface_hub
import torch
from huggingface_hub.errors import GatedRepoError, LocalEntryNotFoundError
from safetensors import SafetensorError
from transformers import AutoModelForCausalLM, AutoModelForSeq2SeqLM, PreTrainedConfig, PreTrainedModel
from transformers.models.auto.modeling_auto import (
    MODEL_FOR_CAUSAL_LM_MAPPING_NAMES,
    MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES,
)

from ..formats.files import is_hub_name

_DECODER_ONLY = MODEL_FOR_CAUSAL_LM_MAPPING_NAMES.keys() - MODEL_FOR_SEQ_TO_SEQ_CAUSAL_LM_MAPPING_NAMES.keys()

# Nobody chose the precision of these: it is the one in which they were saved.
_in_saved_precision: WeakSet[PreTrainedModel] = WeakSet()


class AutoModelForTranslation:
    """Loads an encoder-decoder or a decoder-only model, as the Auto classes of transformers do."""

    @staticmethod
    def from_pretrained(name: str, **options: Any) -> PreTrainedModel:
        with naming_hub_obstacles(name):
            config = options.get("config")
            kind = (
                config.model_type if config else PreTrainedConfig.get_config_dict(name)[0].get("model_type")
            )
            auto_class = AutoModelForCausalLM if kind in _DECODER_ONLY else AutoModelForSeq2SeqLM
            try:
                model = auto_class.from_pretrained(name, **options)
            except ValueError as error:
                if kind is None:
                    raise ValueError(
                        f"{name} has no config.json that names a model. If the model is in a subfolder, "
                        "give a copy of that folder."
                    ) from error
                raise
        if options.get("dtype", "auto") == "auto":
            _in_saved_precision.add(model)
        return model


def load_named(name: str, device: torch.device, dtype: str = "auto") -> PreTrainedModel:
    """The model in a folder or on the Hub, ready to run on `device`."""
    if "/" in name and not Path(name).exists() and not is_hub_name(name):
        raise FileNotFoundError(
            f"{name}: No such model folder. A name on the Hub is owner/name, with no subfolder."
        )
    try:
        model = AutoModelForTranslation.from_pretrained(name, dtype=dtype)
    except SafetensorError as error:
        raise ValueError(f"The weights of {name} are damaged: {error}") from error
    suit_precision(model.to(device))
    return model


def suit_precision(model: PreTrainedModel) -> None:
    """Put a model in float32 if it runs on a CPU, where half precision is slow, and nobody chose another."""
    if model in _in_saved_precision and all(parameter.is_cpu for parameter in model.parameters()):
        _in_saved_precision.discard(model)
        if not getattr(model, "is_quantized", False):
            model.float()


@contextmanager
def naming_hub_obstacles(name: str) -> Iterator[None]:
    """Say in one line why a repository cannot be had, if it is gated or out of reach."""
    try:
        yield
    except OSError as error:
        causes = (error, error.__cause__)
        if any(isinstance(cause, GatedRepoError) for cause in causes):
            raise PermissionError(
                f"{name} is a gated repository. Ask for access on its page, and log in with `hf auth login`."
            ) from error
        if any(isinstance(cause, LocalEntryNotFoundError) for cause in causes):
            obstacle = (
                "offline mode is on" if huggingface_hub.is_offline_mode() else "the Hub was not reached"
            )
            raise ConnectionError(f"{name} is not a folder or in the cache, and {obstacle}.") from error
        raise
