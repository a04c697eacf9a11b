"""The glossaries that a customer's clients upload."""

import threading
import uuid
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from ..formats.writing import write_whole
from ..text.glossary import Term
from ..text.languages import base_language
from .refusals import NotFound, Refusal

MAX_GLOSSARIES = 1_000
MAX_TERMS = 500_000  # in all of them


class QuotaExceeded(Refusal):
    status = 456


class Dictionary(BaseModel):
    """The terms that an uploaded glossary has for one pair of languages."""

    model_config = ConfigDict(frozen=True)

    version: str = Field(default_factory=lambda: uuid.uuid4().hex)  # a changed dictionary is a new one
    languages: tuple[str, str]
    terms: tuple[Term, ...]


class Upload(BaseModel):
    """An uploaded glossary."""

    model_config = ConfigDict(frozen=True)

    id: uuid.UUID = Field(default_factory=uuid.uuid4)
    name: str
    created: datetime = Field(default_factory=lambda: datetime.now(UTC))
    dictionaries: tuple[Dictionary, ...] = ()

    def find(self, src_lang: str, tgt_lang: str) -> Dictionary | None:
        languages = base_language(src_lang), base_language(tgt_lang)
        return next((one for one in self.dictionaries if one.languages == languages), None)

    def with_dictionary(self, new: Dictionary) -> "Upload":
        dictionaries = {one.languages: one for one in (*self.dictionaries, new)}
        return self.model_copy(update={"dictionaries": tuple(dictionaries.values())})

    def without(self, old: Dictionary) -> "Upload":
        return self.model_copy(update={"dictionaries": tuple(d for d in self.dictionaries if d is not old)})


class Uploads:
    """One customer's uploaded glossaries. With a `folder`, each is saved there before it counts."""

    def __init__(self, folder: Path | None) -> None:
        self._folder, self._lock = folder, threading.Lock()
        if folder:
            folder.mkdir(parents=True, exist_ok=True)
        self._by_id = {str(one.id): one for one in map(_read, folder.glob("*.json") if folder else ())}

    def all(self) -> list[Upload]:
        return sorted(self._by_id.copy().values(), key=lambda upload: upload.created)

    def get(self, glossary_id: str) -> Upload:
        if upload := self._by_id.get(glossary_id):
            return upload
        raise NotFound("There is no such glossary.")

    def add(self, upload: Upload) -> Upload:
        with self._lock:
            return self._save(upload)

    def change(self, glossary_id: str, change: Callable[[Upload], Upload]) -> Upload:
        with self._lock:
            return self._save(change(self.get(glossary_id)))

    def delete(self, glossary_id: str) -> None:
        with self._lock:
            upload = self.get(glossary_id)
            if self._folder:
                (self._folder / f"{upload.id}.json").unlink(missing_ok=True)
            del self._by_id[glossary_id]

    def _save(self, upload: Upload) -> Upload:
        by_id = self._by_id | {str(upload.id): upload}
        terms = sum(len(dictionary.terms) for one in by_id.values() for dictionary in one.dictionaries)
        if len(by_id) > MAX_GLOSSARIES or terms > MAX_TERMS:
            raise QuotaExceeded(
                f"The limit is {MAX_GLOSSARIES:,} glossaries, with {MAX_TERMS:,} terms in all."
            )
        if self._folder:
            write_whole(self._folder / f"{upload.id}.json", upload.model_dump_json().encode())
        self._by_id = by_id
        return upload


def _read(path: Path) -> Upload:
    try:
        return Upload.model_validate_json(path.read_bytes())
    except ValidationError:
        raise ValueError(f"{path} is not a glossary that was uploaded. Move it out of that folder.") from None
