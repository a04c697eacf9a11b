"""Saving, loading and pushing a parallel model together with its tokenizer, a card and a loader."""

import logging
import os
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self

from huggingface_hub import ModelCardData
from transformers import AutoTokenizer, PreTrainedModel, PreTrainedTokenizerBase
from transformers.utils import cached_file

from ..generation.options import resolve_options
from ..retrieval.hub import upload
from ..text.languages import base_language

logger = logging.getLogger(__name__)

_LOADER = "modeling_hf_nar"
_HUB_OPTIONS = ("cache_dir", "local_files_only", "revision", "subfolder", "token")
_COMMIT_OPTIONS = ("private", "token", "commit_message", "commit_description", "create_pr", "revision")


class SharingMixin(PreTrainedModel):
    """Loads, saves and uploads a model together with its tokenizer."""

    # from_pretrained() sets it from the checkpoint. Set it yourself on a new model.
    tokenizer: PreTrainedTokenizerBase | None = None

    @classmethod
    def from_pretrained(cls, pretrained_model_name_or_path: Any, *args: Any, **kwargs: Any) -> Self:
        name = pretrained_model_name_or_path
        hub_options = {option: kwargs[option] for option in _HUB_OPTIONS if kwargs.get(option) is not None}
        loaded = super().from_pretrained(name, *args, **kwargs)
        if name and cached_file(
            name, "tokenizer_config.json", _raise_exceptions_for_missing_entries=False, **hub_options
        ):
            model = loaded[0] if isinstance(loaded, tuple) else loaded  # a tuple under output_loading_info
            model.tokenizer = AutoTokenizer.from_pretrained(name, trust_remote_code=False, **hub_options)
        return loaded

    def save_pretrained(
        self,
        save_directory: str | os.PathLike[str],
        is_main_process: bool = True,
        *,
        push_to_hub: bool = False,
        tokenizer: PreTrainedTokenizerBase | None = None,
        **kwargs: Any,
    ) -> None:
        """Save the model as usual, and also the tokenizer and, unless there is one, a model card."""
        folder = Path(save_directory)
        if folder.is_file():
            raise NotADirectoryError(f"{folder} is a file, and a checkpoint is a folder.")
        resolve_options({}, self.generation_config, self.decodings)  # do not save defaults that cannot run
        repo_id = kwargs.pop("repo_id", folder.name)
        commit_options = {option: kwargs.pop(option) for option in _COMMIT_OPTIONS if option in kwargs}
        config_name, model_name = type(self.config).__name__, _public_class(type(self)).__name__
        self.config.auto_map = {"AutoConfig": f"{_LOADER}.{config_name}"} | dict.fromkeys(
            ("AutoModel", "AutoModelForSeq2SeqLM"), f"{_LOADER}.{model_name}"
        )
        # With this flag set, transformers drops our decoding defaults when it loads the file.
        self.generation_config._from_model_config = False  # noqa: SLF001
        super().save_pretrained(folder, is_main_process, **kwargs)
        if not self.should_save_on_this_rank(is_main_process):
            return

        (folder / f"{_LOADER}.py").write_text(
            "# For trust_remote_code=True. Install hf-nar from its own repository first.\n"
            f"from hf_nar import {config_name}, {model_name}\n"
        )
        self.tokenizer = self.tokenizer if tokenizer is None else tokenizer
        if self.tokenizer is not None:
            self.tokenizer.save_pretrained(folder)
        if not (folder / "README.md").exists():
            (folder / "README.md").write_text(self._card(repo_id), encoding="utf-8")
        if push_to_hub:
            upload(folder, repo_id, **commit_options)

    def push_to_hub(
        self,
        repo_id: str,
        *,
        tokenizer: PreTrainedTokenizerBase | None = None,
        tags: list[str] | None = None,
        **kwargs: Any,
    ) -> Any:
        """Upload the model with its tokenizer. A card that the repository already has is kept."""
        if tokenizer is None and self.tokenizer is None:
            logger.warning("Pushing a model without its tokenizer. Pass tokenizer= to include it.")
        self.add_model_tags(tags or [])
        commit_options = {option: kwargs.pop(option) for option in _COMMIT_OPTIONS if option in kwargs}
        with TemporaryDirectory(prefix="hf-nar-") as folder:
            self.save_pretrained(folder, tokenizer=tokenizer, repo_id=repo_id, **kwargs)
            return (
                upload(Path(folder), repo_id, **commit_options)
                if self.should_save_on_this_rank(True)
                else None
            )

    @classmethod
    def register_for_auto_class(cls, auto_class: Any = None) -> None:
        """Skip the registration that the base class would make.

        Loading with trust_remote_code calls this, after which saving would copy our source files.
        """

    def _card(self, name: str) -> str:
        config, options = self.config, resolve_options({}, self.generation_config, self.decodings)
        languages = [base_language(code) for code in (config.src_lang, config.tgt_lang) if code]
        tags = ["hf-nar", "non-autoregressive", config.model_type, *(self.model_tags or [])]
        metadata = ModelCardData(
            library_name="transformers", pipeline_tag="translation", language=languages or None, tags=tags
        )
        return f"""---
{metadata.to_yaml()}
---

# {name}

A parallel (non-autoregressive) translation model. It needs the `hf-nar` package.

- Architecture: {type(config).__name__.removesuffix("Config")}, {self.num_parameters():,} parameters
- Default decoding: `{options.decoding}`
- Passes: at most {options.num_iterations}
- Length candidates: {options.length_beam_size}

```python
import hf_nar
from transformers import pipeline

translator = pipeline("translation", model={name!r})
```
"""


def _public_class(model_class: type) -> type:
    """The nearest of our own classes among `model_class` and its bases."""
    # The loader can import our own classes only, not a user's subclass.
    return next(base for base in model_class.__mro__ if base.__module__.startswith("hf_nar."))
