"""Stores, and uploads in general, on the Hugging Face Hub."""

from pathlib import Path, PurePosixPath
from tempfile import TemporaryDirectory
from typing import Any

import huggingface_hub
from huggingface_hub.errors import EntryNotFoundError, RepositoryNotFoundError

from ..families.loading import naming_hub_obstacles
from ..formats.files import is_hub_name
from . import storage
from .contents import Contents

_STORE_FILES = [storage.MANIFEST, "part-*.arrow", "text-*.arrow", "index-*.faiss", "tokenizer-*/*"]


def locate(name: str, subfolder: str | None = None, **hub_options: Any) -> Path:
    """The folder of a store, downloaded if need be."""
    folder, inner = Path(name).expanduser(), PurePosixPath(subfolder or "")
    if storage.is_store(folder / inner):
        return folder / inner
    no_store = f"{folder / inner} is not a datastore: no {storage.MANIFEST} was found there."
    if folder.exists() or not is_hub_name(name) or ":" in name:
        raise FileNotFoundError(no_store)
    try:
        with naming_hub_obstacles(name):
            huggingface_hub.hf_hub_download(name, str(inner / storage.MANIFEST), **hub_options)
    except EntryNotFoundError as error:
        raise FileNotFoundError(no_store) from error
    except RepositoryNotFoundError as error:
        raise FileNotFoundError(
            f"{name} is not a datastore: there is no such folder or repository, or it is private."
        ) from error
    patterns = [str(inner / pattern) for pattern in _STORE_FILES]
    return Path(huggingface_hub.snapshot_download(name, allow_patterns=patterns, **hub_options), inner)


def find(name: str) -> Path | None:
    """The folder of a store, or None if `name` may be another kind of memory, such as a cached dataset."""
    try:
        return locate(name)
    except (FileNotFoundError, ConnectionError):
        return None


def upload(
    folder: Path,
    repo_id: str,
    private: bool | None = None,
    token: str | bool | None = None,
    **commit_options: Any,
) -> huggingface_hub.CommitInfo:
    """Upload a folder. If the repository has a card already, that one stays."""
    api = huggingface_hub.HfApi(token=token)
    repo_id = api.create_repo(repo_id, private=private, exist_ok=True).repo_id
    if commit_options.get("revision") and not commit_options["revision"].startswith("refs/"):
        api.create_branch(repo_id, branch=commit_options["revision"], exist_ok=True)
    ignored = [".*", "README.md"] if api.file_exists(repo_id, "README.md") else [".*"]
    return api.upload_folder(repo_id=repo_id, folder_path=folder, ignore_patterns=ignored, **commit_options)


def upload_store(contents: Contents, repo_id: str, **options: Any) -> huggingface_hub.CommitInfo:
    with TemporaryDirectory(prefix="hf-nar-") as name:
        folder = Path(name)
        storage.write(folder, contents)
        (folder / "README.md").write_text(_card(contents, repo_id), encoding="utf-8")
        return upload(folder, repo_id, delete_patterns=_STORE_FILES, **options)


def _card(contents: Contents, repo_id: str) -> str:
    metadata = huggingface_hub.ModelCardData(library_name="hf-nar", tags=["translation-memory", "knn-mt"])
    return f"""---
{metadata.to_yaml()}
---

# Translation memory, {contents.src_lang} to {contents.tgt_lang}

An hf-nar datastore for the model `{contents.model.name}`. It holds the full text of its entries.

```python
import hf_nar
from transformers import pipeline

translator = pipeline("translation", model={contents.model.name!r}, memory={repo_id!r})
```
"""
