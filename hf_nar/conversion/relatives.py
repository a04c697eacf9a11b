"""Starting one parallel architecture from another's weights."""

from dataclasses import fields
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForSeq2SeqLM, PreTrainedModel

from ..modeling.architectures import ARCHITECTURES, is_own
from ..modeling.configuration import ParallelConfig
from ..modeling.ctc import CTCConfig
from ..modeling.glat import GLATConfig


def convert_parallel(model: PreTrainedModel, architecture: str) -> PreTrainedModel:
    """Convert a parallel model to another architecture.

    The weights that the two share are kept, and the others start at zero, or as a user's class makes them.
    """
    if model.config.model_type == architecture:
        return model
    settings: dict[str, Any] = {
        field.name: getattr(model.config, field.name)
        for field in fields(ParallelConfig)
        if field.name in ParallelConfig.__annotations__
    }
    config_class = ARCHITECTURES[architecture].config_class
    if issubclass(config_class, CTCConfig):
        settings["soft_copy"] = True
    if issubclass(config_class, GLATConfig):  # as the weights were trained
        settings["reinject_positions"] = getattr(model.config, "reinject_positions", False)
    converted = AutoModelForSeq2SeqLM.from_config(AutoConfig.for_model(architecture, **settings))
    weights, start = model.state_dict(), torch.zeros_like if is_own(type(converted)) else torch.clone
    converted.load_state_dict(
        {name: weights.get(name, start(new)) for name, new in converted.state_dict().items()}
    )
    converted.tokenizer = model.tokenizer
    return converted.eval()
