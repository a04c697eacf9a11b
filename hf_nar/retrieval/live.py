"""Keeping a store's contents up to date among threads and processes."""

import logging
import threading
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any, TypeVar

from . import storage
from .contents import Contents
from .editing import rebased

logger = logging.getLogger(__name__)

Result = TypeVar("Result")


class Live:
    """Contents that threads edit, and that follow what other writers save in their `folder`.

    A reader takes no lock unless the folder has changed. A writer takes the folder's lock before this one's.
    """

    def __init__(self, contents: Contents) -> None:
        self._contents = contents
        self.folder: Path | None = None
        self._saved: storage.Saved | None = None  # the contents less their unsaved edits
        self._seen: bytes | None = None  # the last revision that was looked at, even if it could not be used
        self._copies: dict[Path, bytes] = {}  # the revisions that were saved in other folders
        self._lock = threading.RLock()

    @classmethod
    def of(cls, folder: Path, saved: storage.Saved) -> "Live":
        live = cls(saved.contents)
        live._settle(folder, saved)
        return live

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_lock": None}

    def __setstate__(self, state: dict[str, Any]) -> None:
        self.__dict__ = state | {"_lock": threading.RLock()}

    def current(self) -> Contents:
        if self.folder is not None and storage.revision(self.folder) != self._seen:
            with self._lock:
                self._follow(self.folder)
        return self._contents

    def edit(self, change: Callable[[Contents], tuple[Contents, Result]], durable: bool = False) -> Result:
        """Make a change. A `durable` one is on disk when this returns, or else was not made."""
        if not durable:
            with self._lock:
                self._contents, result = change(self.current())
            return result
        if self.folder is None:
            raise ValueError("This store has no folder to save a change in.")
        with storage.writing(self.folder), self._lock:
            contents, result = change(self.current())
            self._commit(self.folder, contents)
        return result

    def save(self, folder: Path) -> None:
        """Save in `folder`, which becomes the store's own if it has none."""
        with storage.writing(folder), self._lock:
            if self.folder in (None, folder):
                self._commit(folder, self.current())
                return
            if (found := storage.revision(folder)) not in (None, self._copies.get(folder, found)):
                raise _changed(folder)
            self._copies[folder] = storage.write(folder, self.current()).revision

    def _commit(self, folder: Path, contents: Contents) -> None:
        is_known = self._saved is not None and self._saved.revision == storage.revision(folder)
        if self._saved is not None and not is_known and storage.is_store(folder):
            raise _changed(folder)
        self._settle(folder, storage.write(folder, contents, self._saved if is_known else None))

    def _settle(self, folder: Path, saved: storage.Saved) -> None:
        self._saved, self._contents, self._seen, self.folder = saved, saved.contents, saved.revision, folder

    def _follow(self, folder: Path) -> None:
        revision, base = storage.revision(folder), self._saved
        if revision == self._seen or base is None:
            return
        try:
            saved = storage.read(folder, base)
            if not saved.contents.serves_as(base.contents):
                raise ValueError(f"{folder} now has a store for another model, prefix or language.")
        except FileNotFoundError:
            pass  # the open files serve on
        except ValueError as error:
            logger.warning("%s Going on with the store as it was.", error)
        else:
            # The tokenizer may be in memory already, and is the same.
            if saved.contents.keys_digest == base.contents.keys_digest:
                saved = saved._replace(contents=replace(saved.contents, tokenizer=base.contents.tokenizer))
            ours, theirs = self._contents, saved.contents
            self._contents = theirs if ours is base.contents else rebased(ours, base.contents, theirs)
            self._saved, revision = saved, saved.revision
        self._seen = revision  # last, or a reader would take the old contents for the new


def _changed(folder: Path) -> ValueError:
    return ValueError(f"{folder} has changed since it was opened, and saving would undo that. Open it again.")
