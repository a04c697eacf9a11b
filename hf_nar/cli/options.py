"""Loading the model, the tokenizer and the memories that a command's options name."""

import argparse
from typing import Any

import torch
from transformers import AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase

from ..families.loading import load_named, naming_hub_obstacles
from ..families.processes import Processes
from ..formats.drafts import WithDrafts
from ..pipeline.setup import Setup

_MIN_VOCABULARY = 2


def load_model(arguments: argparse.Namespace) -> tuple[PreTrainedModel, PreTrainedTokenizerBase]:
    try:
        accelerator = torch.accelerator.current_accelerator() if torch.accelerator.is_available() else None
        device = torch.empty(0, device=arguments.device or Processes().device or accelerator).device
    except (RuntimeError, AssertionError) as error:  # a CPU build of torch asserts when asked for CUDA
        raise ValueError(f"Cannot use the device {arguments.device}: {error}") from error
    return load_named(arguments.model, device, arguments.dtype), load_tokenizer(arguments.model)


def mode(arguments: argparse.Namespace, setup: Setup, **generate_options: Any) -> dict[str, bool]:
    """`fast` as the command gives it or, by default, wherever it applies."""
    return {"fast": setup.suits_fast_mode(**generate_options) if arguments.fast is None else arguments.fast}


def take_drafts(arguments: argparse.Namespace) -> None:
    """Have the command's memory files read with their drafts."""
    for option in ("memory", "files"):
        if names := getattr(arguments, option, None):
            setattr(arguments, option, list(map(WithDrafts, names)))


def load_tokenizer(name: str) -> PreTrainedTokenizerBase:
    # Given none of its files, transformers makes an empty tokenizer and says nothing.
    with naming_hub_obstacles(name):
        tokenizer = AutoTokenizer.from_pretrained(name)
    if len(tokenizer) - len(tokenizer.all_special_ids) < _MIN_VOCABULARY:
        raise ValueError(f"{name} has no tokenizer files.")
    return tokenizer
