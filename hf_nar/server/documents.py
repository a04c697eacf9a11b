"""Files that clients send, translated as the command line translates them."""

import asyncio
import re
import secrets
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import PureWindowsPath
from typing import NamedTuple

from ..pipeline.job import Finished, Worker, run_job
from ..pipeline.journal import Journal, Source
from ..pipeline.plan import Opener
from ..pipeline.translation import Translation
from .customers import Customer
from .engine import Engine
from .failures import as_refusal
from .refusals import Busy, NotFound, Refusal

MAX_DOCUMENTS = 16  # of one customer, at work or waiting to be fetched
MAX_KEPT_SECONDS = 3600
_MAX_AT_ONCE = 4
_MAX_KEPT_SECONDS_WHEN_STOPPING = 15  # DeepL's client asks every 5
_ADVICE_ON_OPTIONS = re.compile(r"(?<=\.) [^.]* --[a-z]+[.?]$")  # which a client does not have


class File(NamedTuple):
    """A file as a client sent it."""

    name: str  # which tells its format
    data: bytes


@dataclass(eq=False)
class DocumentJob:
    """A file that was accepted, and how far it has come."""

    customer: Customer
    id: str = field(default_factory=lambda: secrets.token_hex(16).upper())
    key: str = field(default_factory=lambda: secrets.token_hex(32).upper())
    has_started: bool = False
    is_dropped: bool = False
    has_ended: asyncio.Event = field(default_factory=asyncio.Event)
    ended_at: float = float("inf")
    outcome: Finished | Refusal | None = None


class Documents:
    """The files that are being translated, and the results that nobody has fetched yet."""

    def __init__(self) -> None:
        self._jobs: dict[str, DocumentJob] = {}
        self._threads = ThreadPoolExecutor(_MAX_AT_ONCE, "hf-nar-documents")

    def start(
        self,
        customer: Customer,
        engine: Engine,
        file: File,
        on_step: Callable[[list[Source], list[Translation]], None] | None = None,
    ) -> DocumentJob:
        """Accept a file. `on_step` sees its translations with their matches, which the outcome lacks."""
        if sum(job.customer is customer for job in self._jobs.values()) >= MAX_DOCUMENTS:
            raise Busy(f"{MAX_DOCUMENTS} documents are at work or not yet fetched. Try again later.")
        job, loop = DocumentJob(customer), asyncio.get_running_loop()

        def translate(sources: list[Source]) -> list[Translation]:
            if job.is_dropped:
                raise Refusal("The document was taken back.")
            texts, usages = zip(*sources, strict=True)
            step = asyncio.run_coroutine_threadsafe(engine.translate(texts, usages, is_urgent=False), loop)
            if on_step:
                on_step(sources, step.result())
            return step.result()

        def work() -> Finished | Refusal:
            job.has_started = True
            try:
                opened = Opener(engine.languages).open_data(file.data, None, _base_name(file.name))
                (finished,) = run_job([opened], lambda _: Worker(translate, "", engine.has_memory), Journal())
            except ValueError as error:
                return Refusal(_ADVICE_ON_OPTIONS.sub("", str(error)))
            except Exception as error:
                return as_refusal(error)
            return finished

        def end(done: asyncio.Future[Finished | Refusal]) -> None:
            job.outcome, job.ended_at = done.result(), time.monotonic()
            job.has_ended.set()
            loop.call_later(MAX_KEPT_SECONDS, self._jobs.pop, job.id, None)

        self._jobs[job.id] = job
        loop.run_in_executor(self._threads, work).add_done_callback(end)
        return job

    def get(self, customer: Customer, document_id: str, key: str) -> DocumentJob:
        job = self._jobs.get(document_id)
        if (
            job is None
            or job.customer is not customer
            or not secrets.compare_digest(job.key.encode(), key.encode())
        ):
            raise NotFound("There is no such document.")
        return job

    def drop(self, job: DocumentJob) -> None:
        job.is_dropped = True
        self._jobs.pop(job.id, None)

    @property
    def are_awaited(self) -> bool:
        """Whether any is at work, or has ended so lately that its client may yet come for it."""
        now = time.monotonic()
        return any(now < job.ended_at + _MAX_KEPT_SECONDS_WHEN_STOPPING for job in self._jobs.values())

    def close(self) -> None:
        for job in list(self._jobs.values()):
            self.drop(job)
        self._threads.shutdown(wait=False)


def _base_name(name: str) -> str:
    """A name that is safe to write under: without folders, of modest length, and with its suffix."""
    base = "".join(c if c.isalnum() or c in ".-_ " else "_" for c in PureWindowsPath(name).name)[-60:]
    return base if base.strip(". ") else "document"
