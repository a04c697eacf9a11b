"""The parallel architectures by their `model_type`: the package's own, and those that users register."""

import sys
from typing import Any

from transformers import CONFIG_MAPPING, AutoConfig, AutoModel, AutoModelForSeq2SeqLM, PreTrainedModel

ARCHITECTURES: dict[str, type[PreTrainedModel]] = {}


def is_own(kind: type) -> bool:
    return kind.__module__.startswith("hf_nar.")


def can_be_added(model_class: type[PreTrainedModel]) -> bool:
    """Whether a class's `model_type` is free, or that of an earlier definition of it, as in a notebook."""
    name = model_class.config_class.model_type
    if holder := ARCHITECTURES.get(name):
        return not is_own(holder) and holder.__name__ == model_class.__name__
    return bool(name) and name not in CONFIG_MAPPING


def add_architecture(model_class: type[PreTrainedModel]) -> None:
    config_class = model_class.config_class
    name = config_class.model_type
    if not can_be_added(model_class):
        raise ValueError(
            f"{model_class.__name__} needs a config_class with a model_type of its own, not {name!r}."
        )
    AutoConfig.register(name, config_class, exist_ok=True)
    AutoModel.register(config_class, model_class, exist_ok=True)
    AutoModelForSeq2SeqLM.register(config_class, model_class, exist_ok=True)
    ARCHITECTURES[name] = model_class


def import_lines(*classes: type) -> str | None:
    """Code that imports the classes in another process, unless one is of a script or a function."""
    names: dict[str, list[str]] = {}
    for kind in classes:
        module = "hf_nar" if is_own(kind) else kind.__module__
        if module == "__main__" or getattr(sys.modules.get(module), kind.__name__, None) is not kind:
            return None
        names.setdefault(module, []).append(kind.__name__)
    return "".join(f"from {module} import {', '.join(some)}\n" for module, some in names.items())


def subclass_named(base: Any, name: str) -> Any:
    """The latest class of that name that derives from `base` or is `base`, or else None."""
    if base.__name__ == name:
        return base
    return next(filter(None, (subclass_named(one, name) for one in reversed(base.__subclasses__()))), None)
