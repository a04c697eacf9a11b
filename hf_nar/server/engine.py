"""A setup behind the scheduler."""

import asyncio
import threading
from collections import OrderedDict
from collections.abc import Hashable, Sequence
from typing import Any

from ..pipeline.journal import Source
from ..pipeline.setup import Setup
from ..pipeline.translation import Translation
from ..text.segments import check_length
from ..text.usage import PLAIN, Usage
from . import long_texts
from .scheduler import MAX_BATCH_CHARACTERS, Scheduler

MAX_RECENT_TRANSLATIONS = 1_000
_MAX_WAITING_TO_WORK_AHEAD = 64


class Engine:
    """Translates with one model, memory and glossary, and keeps its latest results until the memory changes.

    They serve an editor that orders ahead, and a client that timed out and sends the same texts again.
    """

    def __init__(self, setup: Setup, options: dict[str, Any], scheduler: Scheduler) -> None:
        self._setup, self._options, self._scheduler = setup, options, scheduler
        self.languages, self.has_memory = setup.languages, setup.store is not None
        self._recent: OrderedDict[Source, Translation] = OrderedDict()
        self._revision: Hashable = None
        self._lock = threading.Lock()

    async def translate(
        self, texts: Sequence[str], usages: Sequence[Usage] = (), is_urgent: bool = True
    ) -> list[Translation]:
        """The translation of each text. `usages` has one for each, or is empty."""
        parted, found = await asyncio.to_thread(self._plan, texts, usages)
        missing = dict.fromkeys(part for parts in parted for part in parts if part not in found)
        if by_length := sorted(missing, key=lambda part: len(part.text)):
            future = self._scheduler.submit(self._translate_batch, by_length, is_urgent)
            found.update(zip(by_length, await asyncio.wrap_future(future), strict=True))
        return [
            long_texts.join([part.text for part in parts], [found[part] for part in parts])
            for parts in parted
        ]

    async def translate_ahead(self, texts: Sequence[str]) -> None:
        """Order texts that will soon be asked for, unless the server is busy."""
        parted, found = await asyncio.to_thread(self._plan, texts[: MAX_RECENT_TRANSLATIONS // 2], ())
        missing = [part for parts in parted for part in parts if part not in found]
        if missing and self._scheduler.waiting < _MAX_WAITING_TO_WORK_AHEAD:
            self._scheduler.submit(self._translate_batch, missing, is_urgent=False)

    def _plan(
        self, texts: Sequence[str], usages: Sequence[Usage]
    ) -> tuple[list[list[Source]], dict[Source, Translation]]:
        """Each text's parts, and the translations that some of them already have."""
        parted = list(map(self._parts, map(Source, texts, usages or [PLAIN] * len(texts))))
        return parted, self._look_up([part for parts in parted for part in parts])[1]

    def _parts(self, source: Source) -> list[Source]:
        store, (text, usage) = self._setup.store, source
        if len(text) <= MAX_BATCH_CHARACTERS or (store is not None and store.exact_match(text)):
            return [source]
        check_length(text)
        return [Source(part, usage) for part in long_texts.cut(text, self.languages[0], MAX_BATCH_CHARACTERS)]

    def _look_up(self, sources: Sequence[Source]) -> tuple[Hashable, dict[Source, Translation]]:
        """The memory's revision, and the translations of `sources` that were made under it."""
        with self._lock:
            revision = None if self._setup.store is None else self._setup.store.fingerprint
            if revision != self._revision:
                self._recent, self._revision = OrderedDict(), revision
            return revision, {source: self._recent[source] for source in sources if source in self._recent}

    def _translate_batch(self, sources: list[Source]) -> list[Translation]:
        revision, found = self._look_up(sources)
        if missing := [source for source in sources if source not in found]:
            texts, usages = zip(*missing, strict=True)
            ranked = self._setup.translate(texts, usages=usages, **self._options)
            found.update(zip(missing, (best for best, *_ in ranked), strict=True))
        with self._lock:
            if revision == self._revision:
                self._recent.update(found)
                while len(self._recent) > MAX_RECENT_TRANSLATIONS:
                    self._recent.popitem(last=False)
        return [found[source] for source in sources]
