"""Loading the model and the tokenizer that a command's options name."""

import argparse
from pathlib import Path

import torch
from safetensors import SafetensorError
from transformers import (
    AutoModelForSeq2SeqLM,
    AutoTokenizer,
    PreTrainedModel,
    PreTrainedTokenizerBase,
)

from ..families.processes import Processes
from ..formats.files import is_hub_name

_MIN_VOCABULARY = 2


def load_model(arguments: argparse.Namespace) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    name = arguments.model
    if "/" in name and not Path(name).exists() and not is_hub_name(name):
        raise FileNotFoundError(f"{name}: No such model folder.")
    try:
        accelerator = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
        device = torch.empty(0, device=arguments.device or Processes().device or accelerator).device
    except (RuntimeError, AssertionError) as error:  # a CPU build of torch asserts when asked for CUDA
        raise ValueError(f"Cannot use the device {arguments.device}: {error}") from error
    try:
        model = AutoModelForSeq2SeqLM.from_pretrained(name)
    except SafetensorError as error:
        raise ValueError(f"The weights of {name} are damaged: {error}") from error
    return model.to(device), load_tokenizer(name)


def load_tokenizer(name: str) -> PreTrainedTokenizerBase:
    # Given none of its files, transformers makes an empty tokenizer and says nothing.
    tokenizer = AutoTokenizer.from_pretrained(name)
    if len(tokenizer) - len(tokenizer.all_special_ids) < _MIN_VOCABULARY:
        raise ValueError(f"{name} has no tokenizer files.")
    return tokenizer
