"""From a user's list of settings to the systems that are compared."""

import json
import re
from collections.abc import Callable, Sequence
from dataclasses import fields, replace
from functools import cache
from pathlib import Path
from typing import Any

from transformers import GenerationConfig, PreTrainedModel, PreTrainedTokenizerBase

from ..generation.options import resolve_options
from ..pipeline.drafter import ParallelDrafter
from ..pipeline.setup import Setup
from ..retrieval.config import KNNConfig
from ..retrieval.store import Store
from ..text.terms import Glossary
from .comparison import System
from .tuning import variant

_KNN_SETTINGS = [setting.name for setting in fields(KNNConfig)]
# Arguments of the pipeline that are neither retrieval settings nor options of generate().
_PIPELINE_SETTINGS = ("fast",)
_MODEL_SETTINGS = ("model", "drafter")
_SETTING = re.compile(r"\s*(\w+)\s*=\s*([^\s,=]+)\s*,?")

Loader = Callable[[str | None], tuple[PreTrainedModel, PreTrainedTokenizerBase]]


def parse_settings(text: str) -> dict[str, Any]:
    """Read a system's NAME=VALUE settings, with commas or spaces between. "default" is no setting."""
    if text.strip() in ("", "default"):
        return {}
    if _SETTING.sub("", text):
        raise ValueError(f"The system {text!r} is not a list of NAME=VALUE.")
    return {
        name: value if name in _MODEL_SETTINGS else _value(value) for name, value in _SETTING.findall(text)
    }


def line_up(
    wanted: Sequence[dict[str, Any]],
    load: Loader,
    memories: Sequence[Any],
    languages: tuple[str, str],
    prefix: str | None,
    scratch: Path,
) -> dict[str, System]:
    """The systems to compare, by name.

    With a memory, each model and search comes first alone, and then with each setting of the memory.
    """

    @cache
    def with_memory(name: str | None, ngram: int | None) -> System:
        if ngram is not None:
            system = with_memory(name, None)
            assert system.store is not None
            return replace(system, store=variant(system.store, ngram, scratch))
        model, tokenizer = load(name)
        store = _open_memory(memories, model, tokenizer, languages, prefix) if memories else None
        return System(model, tokenizer, languages, prefix if store is None else store.contents.prefix, store)

    systems = {}
    for settings in wanted:
        retrieval = {name: value for name, value in settings.items() if name in (*_KNN_SETTINGS, "ngram")}
        search = {name: value for name, value in settings.items() if name not in retrieval}
        if retrieval and not memories:
            raise ValueError(f"{next(iter(retrieval))} is a setting of the memory: give --memory.")
        ngram = retrieval.pop("ngram", None)
        if ngram is not None and (type(ngram) is not int or ngram < 1):
            raise ValueError(f"ngram must be a whole number of at least 1, not {ngram!r}.")
        config = KNNConfig(**retrieval) if memories else None
        options = {name: value for name, value in search.items() if name not in _MODEL_SETTINGS}
        system = replace(with_memory(search.get("model"), ngram), knn_config=config, options=options)
        _check_options(system)
        if drafter := search.get("drafter"):
            system = replace(system, options=ParallelDrafter(drafter, system.setup).added_to(options))
        if memories:
            systems[_name("no memory", search)] = replace(system, store=None, knn_config=None)
        systems[_name("memory" if memories else "", settings) or "default"] = system
    return systems


def with_drafter(wanted: Sequence[dict[str, Any]], drafter: str) -> list[dict[str, Any]]:
    """Each system's settings with the search that a drafter would give it, and then with the drafter."""
    return [
        one for settings in wanted for one in ({"num_beams": 1} | settings, settings | {"drafter": drafter})
    ]


def with_glossary(systems: dict[str, System], glossary: Glossary) -> dict[str, System]:
    """Each system as it is, and then with the glossary."""
    both: dict[str, System] = {}
    for name, system in systems.items():
        both |= {name: system, f"{name} with glossary": replace(system, glossary=glossary)}
    return both


def _open_memory(
    memories: Sequence[Any],
    model: PreTrainedModel,
    tokenizer: PreTrainedTokenizerBase,
    languages: tuple[str, str],
    prefix: str | None,
) -> Store:
    store = Setup.of(model, tokenizer, *languages, prefix, memories).store
    assert store is not None
    return store


def _check_options(system: System) -> None:
    """Refuse options that the system's model does not take."""
    if not isinstance(fast := system.options.get("fast", False), int):
        raise ValueError(f"fast must be true or false, not {fast}.")
    # generate() itself would answer a mistyped value with a traceback.
    options = {name: value for name, value in system.options.items() if name not in _PIPELINE_SETTINGS}
    if system.codec.family.is_parallel:
        resolve_options(options, system.model.generation_config, system.model.decodings)
    elif unknown := [name for name in options if not hasattr(GenerationConfig(), name)]:
        raise ValueError(f"{type(system.model).__name__} has no option {unknown[0]}.")


def _name(kind: str, settings: dict[str, Any]) -> str:
    return " ".join([kind, *(f"{name}={value}" for name, value in settings.items())]).strip()


def _value(text: str) -> Any:
    try:
        return json.loads({"none": "null"}.get(text.lower(), text.lower()))
    except ValueError:
        return float(text) if re.fullmatch(r"\.\d+", text) else text
