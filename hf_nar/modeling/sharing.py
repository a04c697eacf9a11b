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
from .architectures import ARCHITECTURES, add_architecture, can_be_added, import_lines, subclass_named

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
        name, config = pretrained_model_name_or_path, kwargs.get("config")
        # An Auto class goes by the model_type, which a subclass may share with its parent.
        saved_as = (getattr(config, "architectures", None) or [cls.__name__])[0]
        subclass = subclass_named(cls, saved_as)
        if config is not None and subclass not in (None, cls):
            kwargs["config"] = subclass.config_class.from_dict(config.to_dict() | {"name_or_path": str(name)})
            return subclass.from_pretrained(name, *args, **kwargs)
        if subclass is None and not any(saved_as == one.__name__ for one in ARCHITECTURES.values()):
            logger.warning(
                "%s was saved by %s. Import that class, or it loads as %s.", name, saved_as, cls.__name__
            )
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
        imports = self._name_loader()
        # With this flag set, transformers drops our decoding defaults when it loads the file.
        self.generation_config._from_model_config = False  # noqa: SLF001
        super().save_pretrained(folder, is_main_process, **kwargs)
        if not self.should_save_on_this_rank(is_main_process):
            return

        if imports:
            (folder / f"{_LOADER}.py").write_text(
                f"# For trust_remote_code=True. Install hf-nar from its own repository first.\n{imports}"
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

    def _name_loader(self) -> str | None:
        """Point the configuration at the loader, and return the loader's code, if the class can have one."""
        if self.config.model_type not in ARCHITECTURES and can_be_added(type(self)):
            add_architecture(type(self))
        model_class = ARCHITECTURES.get(self.config.model_type)
        if hasattr(self.config, "auto_map"):
            del self.config.auto_map
        if not model_class or not (imports := import_lines(model_class.config_class, model_class)):
            return None
        self.config.auto_map = {
            "AutoConfig": f"{_LOADER}.{model_class.config_class.__name__}"
        } | dict.fromkeys(("AutoModel", "AutoModelForSeq2SeqLM"), f"{_LOADER}.{model_class.__name__}")
        return imports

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
