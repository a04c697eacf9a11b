"""Translating files, in steps that an interrupted job does not take again."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from importlib.metadata import version
from typing import Any, NamedTuple

from ..families.identity import ModelIdentity
from ..formats.targets import Target, usages_of
from ..formats.writing import write_whole
from ..text.flags import Flag, Kind
from . import collector
from .journal import Journal, Source
from .plan import JobFile
from .setup import Setup
from .translation import Translation

# A step is what an interruption can lose. It spans several batches, so that they can be sorted by length.
MAX_STEP_SEGMENTS = 256
MAX_STEP_CHARACTERS = 50_000
_MIN_NEAR_MATCH = 50


class Worker(NamedTuple):
    """What translates the files of one language pair."""

    translate: Callable[[list[Source]], list[Translation]]
    fingerprint: str  # differs if the translations may
    has_memory: bool = True  # without one, a source's context makes no difference
    processes: int = 1  # that share each step


class Finished(NamedTuple):
    """A file that a job has translated."""

    file: JobFile
    data: bytes  # already written, if the file has an output
    sources: list[Source]
    translations: list[Translation]  # with those that an earlier, interrupted run made for the file
    flags: list[Flag]  # the document's own, which belong to no translation


def run_job(
    files: Sequence[JobFile], worker_for: Callable[[JobFile], Worker], journal: Journal
) -> Iterator[Finished]:
    """Translate and write each file. A source is translated once, however often it occurs."""
    # First, so that a language which the model lacks stops the job before any work.
    workers = [worker_for(file) if file.document.sources else None for file in files]
    with collector.ignoring_older_objects():
        for file, worker in zip(files, workers, strict=True):
            yield _finish(file, worker, journal)
    journal.remove()


def fingerprint(setup: Setup, *options: Any) -> str:
    """A digest of the model, the languages, the memory, the glossary and the `options`."""
    settings = [version("hf-nar"), ModelIdentity.of(setup.model).digests, setup.languages, options]
    settings.append(setup.glossary.digest if setup.glossary else "")
    digest = hashlib.sha256(ascii([*settings, setup.store is not None and setup.store.knn_config]).encode())
    if setup.store is not None:
        digest.update(setup.store.contents.memory.index.digest().encode())
    return digest.hexdigest()[:16]


def as_target(translation: Translation) -> Target:
    match = translation.match if translation.match >= _MIN_NEAR_MATCH else None
    return Target(translation.text, match, tuple(translation.warnings), translation.plural)


def _finish(file: JobFile, worker: Worker | None, journal: Journal) -> Finished:
    sources = _sources(file, worker) if worker else []
    translations = _translate(sources, worker, journal) if worker else []
    with collector.paused():
        data, warnings = file.document.filled(list(map(as_target, translations)))
    if file.output is None:
        return Finished(file, data, sources, translations, _as_flags(warnings))
    earlier = journal.earlier(file.output) if file.adds_to_output else []
    if set(sources) < {source for source, _ in earlier}:
        sources, translations = [source for source, _ in earlier], [one for _, one in earlier]
        warnings = list(dict.fromkeys([*journal.earlier_warnings(file.output), *warnings]))
    elif worker:
        journal.add_output(file.output, worker.fingerprint, sources, warnings)
    if not (file.adds_to_output and file.output.read_bytes() == data):
        file.output.parent.mkdir(parents=True, exist_ok=True)
        write_whole(file.output, data)
    return Finished(file, data, sources, translations, _as_flags(warnings))


def _sources(file: JobFile, worker: Worker) -> list[Source]:
    return [
        Source(text, usage if worker.has_memory else usage._replace(context=""))
        for text, usage in zip(file.document.sources, usages_of(file.document), strict=True)
    ]


def _as_flags(warnings: Sequence[str]) -> list[Flag]:
    return [Flag(Kind.DOCUMENT, warning) for warning in warnings]


def _translate(sources: list[Source], worker: Worker, journal: Journal) -> list[Translation]:
    left = [source for source in dict.fromkeys(sources) if journal.get(worker.fingerprint, source) is None]
    for step in _steps(left, worker.processes):
        translations = (replace(one, matches=[]) for one in worker.translate(step))
        journal.add(worker.fingerprint, dict(zip(step, translations, strict=True)))
    return [found for source in sources if (found := journal.get(worker.fingerprint, source))]


def _steps(sources: list[Source], processes: int) -> Iterator[list[Source]]:
    step, characters = [], 0
    for source in sources:
        step.append(source)
        characters += len(source.text)
        if len(step) == processes * MAX_STEP_SEGMENTS or characters >= processes * MAX_STEP_CHARACTERS:
            yield step
            step, characters = [], 0
    if step:
        yield step
