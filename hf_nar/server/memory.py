"""A language pair's memory, as clients search and change it."""

import asyncio
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

from ..retrieval.store import Store
from ..text.entries import Entry
from .refusals import Forbidden, NotFound, Refusal


class Memory:
    """A pair's entries. Edits go to its `first` memory, which overrules the others, if that is a store."""

    def __init__(self, whole: Store | None, first: Store | None) -> None:
        self._whole = whole
        self._own = first if first is not None and first.folder else None
        # Edits keep their order, and those that wait for the store's lock hold up nothing else.
        self._writer = ThreadPoolExecutor(1, "hf-nar-edits")

    def __len__(self) -> int:
        return 0 if self._whole is None else len(self._whole)

    @property
    def folder(self) -> Path | None:
        """Where edits are saved, if they can be."""
        return None if self._own is None else self._own.folder

    async def add(self, entries: Iterable[Entry]) -> None:
        """Save entries, other than those with an empty side. They are on disk when this returns."""
        await self._write(partial(_add, self._editable(), entries))

    async def remove(self, entry: Entry) -> None:
        """Erase an entry. Its id alone would not do: that of an erased entry may go to a new one."""
        await self._write(partial(_remove, self._editable(), entry))

    def search(self, text: str, limit: int) -> dict[Entry, bool]:
        """The entries that have every word of `text`, and whether each can be removed. Those come first."""
        own = [] if self._own is None else self._own.search(text, limit)
        whole = [] if self._whole is None or self._whole is self._own else self._whole.search(text, limit)
        others = [entry for entry in whole if entry not in own]
        return dict.fromkeys(own, True) | dict.fromkeys(others[: limit - len(own)], False)

    def _editable(self) -> Store:
        if self._own is None:
            raise Forbidden(
                "This memory cannot be changed. Start the server with a store as its first memory; "
                "hf-nar memory build makes one."
            )
        return self._own

    async def _write(self, edit: Callable[[], Any]) -> None:
        await asyncio.wrap_future(self._writer.submit(edit))


def _add(store: Store, entries: Iterable[Entry]) -> None:
    complete = [entry for entry in entries if entry.source.strip() and entry.target.strip()]
    if not complete:
        raise Refusal("There is nothing to save: a correction needs a source and a target.")
    # Editors send a segment again and again, and a copy would outlive the entry that a user deletes.
    newest = {(entry.source, entry.context, entry.plural): entry.target for entry in complete}
    memory, records = store.contents.memory, []
    for (source, context, plural), target in newest.items():
        known = memory.exact_match(source, context, plural)
        if known is None or known[1:5] != (source, target, context, plural):
            records.append({"source": source, "target": target, "context": context, "plural": plural})
    if records:
        store.add(records, durable=True)


def _remove(store: Store, entry: Entry) -> None:
    if not any(known[:3] == entry[:3] for known in store.contents.memory.with_ids([entry.id]).values()):
        raise NotFound("The memory no longer has this entry.")
    store.remove([entry.id], durable=True)
