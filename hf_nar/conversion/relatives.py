"""Starting one parallel architecture from another's weights."""

from dataclasses import fields
from typing import Any

import torch
from transformers import AutoConfig, AutoModelForSeq2SeqLM, PreTrainedModel

from ..modeling.configuration import ParallelConfig


def convert_parallel(model: PreTrainedModel, architecture: str) -> PreTrainedModel:
    """Convert a parallel model to another architecture.

    The weights that the two share are kept, and the new architecture's own start at zero.
    """
    if model.config.model_type == architecture:
        return model
    settings: dict[str, Any] = {
        field.name: getattr(model.config, field.name)
        for field in fields(ParallelConfig)
        if field.name in ParallelConfig.__annotations__
    }
    if architecture == "glat":
        settings["reinject_positions"] = False  # as the weights were trained
    converted = AutoModelForSeq2SeqLM.from_config(AutoConfig.for_model(architecture, **settings))
    weights = model.state_dict()
    converted.load_state_dict(
        {name: weights.get(name, torch.zeros_like(new)) for name, new in converted.state_dict().items()}
    )
    converted.tokenizer = model.tokenizer
    return converted.eval()
