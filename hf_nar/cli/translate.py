"""hf-nar translate"""

import argparse
import logging
import os
import sys
from functools import cache, partial
from pathlib import Path
from typing import Any

from ..families.processes import Processes
from ..families.spreading import Spreader
from ..formats.writing import write_whole
from ..pipeline.drafter import ParallelDrafter
from ..pipeline.explanation import explain, explanation_page
from ..pipeline.job import Finished, Worker, fingerprint, run_job
from ..pipeline.journal import Journal, Source
from ..pipeline.plan import JobFile, Languages, Opener, check_outputs
from ..pipeline.setup import Setup
from ..pipeline.translation import Translation, log_flags
from ..retrieval.store import find_store
from ..text.flags import Flag, summary
from . import options

logger = logging.getLogger(__name__)

_WARNINGS_REMAIN = 3  # as an exit code, apart from 1 for an error and 2 for wrong usage

# The pipeline's name for each option that is passed on as it is.
_DECODING_OPTIONS = ("batch_size", "num_beams", "decoding", "num_iterations", "length_beam_size")


def run(arguments: argparse.Namespace) -> int:
    models = _Models(arguments)
    if not models.spreader.is_main:
        models.spreader.serve()
        return 0
    with models.spreader:
        return _run_job(arguments, models)


def _run_job(arguments: argparse.Namespace, models: "_Models") -> int:
    inputs, output = [Path(name) for name in arguments.inputs], arguments.output and Path(arguments.output)
    writes_folder = _writes_folder(arguments)
    for path in filter(None, (None if writes_folder else output, arguments.explain)):
        if not path.parent.is_dir():
            raise ValueError(f"Cannot write {path}: its folder does not exist.")
    languages = arguments.src, arguments.tgt
    opener = Opener(
        languages, models.store_languages, arguments.format, arguments.update, arguments.redo_fuzzy
    )
    if arguments.inputs == ["-"]:
        files = [opener.open_data(sys.stdin.buffer.read(), output)]
    else:
        files = opener.open_all(inputs, output) if writes_folder else [opener.open(inputs[0], output)]
    check_outputs(
        files,
        [*(arguments.memory or []), *(arguments.glossary or [])],
        [arguments.explain] if arguments.explain else [],
    )

    journal = Journal.of_job(inputs, output, writes_folder)
    if len(journal):
        print("hf-nar: Resuming an interrupted job.", file=sys.stderr)
    explained = []
    flags: list[Flag] = []
    segment_count = 0
    for finished in run_job(files, models.worker_for, journal):
        _report(finished, writes_folder)
        segment_count += len(finished.translations)
        flags += [flag for one in finished.translations for flag in one.flags] + finished.flags
        if finished.file.output is None:
            sys.stdout.buffer.write(finished.data)
            sys.stdout.buffer.flush()
        if arguments.explain and finished.sources:
            explained += models.explained(finished)
    if arguments.explain:
        write_whole(arguments.explain, explanation_page(explained, arguments.model).encode())
    print(f"hf-nar: Segments: {segment_count}, with {summary(flags)}.", file=sys.stderr)
    return _WARNINGS_REMAIN if arguments.strict and any(flag.is_warning for flag in flags) else 0


def _writes_folder(arguments: argparse.Namespace) -> bool:
    inputs, output = arguments.inputs, arguments.output
    has_several = len(inputs) > 1 or Path(inputs[0]).is_dir()
    is_folder = bool(output) and (has_several or output.endswith(("/", os.sep)) or Path(output).is_dir())
    if "-" in inputs and (has_several or is_folder):
        raise ValueError("Standard input has no name, so it must be the only input, and -o must be a file.")
    if has_several and not output:
        raise ValueError("Several files need a folder to go to: give -o FOLDER.")
    if is_folder and Path(output).exists() and not Path(output).is_dir():
        raise ValueError(f"Cannot write into {output}: it is not a folder.")
    if arguments.update and not output:
        raise ValueError("--update needs the translation that it is to add to: give it as -o.")
    return is_folder


def _report(finished: Finished, names_file: bool) -> None:
    file = finished.file
    if names_file:
        print(f"hf-nar: {file.output} is done. New segments: {len(finished.sources)}.", file=sys.stderr)
    elif not finished.sources and (file.format.is_bilingual or file.adds_to_output):
        name = file.output if file.adds_to_output else file.path or "Standard input"
        print(f"hf-nar: {name} has no empty targets to fill.", file=sys.stderr)
    log_flags([source.text for source in finished.sources], finished.translations)
    for flag in finished.flags:
        logger.warning("Check %s: %s.", file.output or file.path or "the output", flag.message)


def _languages(file: JobFile) -> Languages:
    return file.document.src_lang, file.document.tgt_lang


class _Models:
    """The command's model and memory, made ready for each pair of languages when it is first needed."""

    def __init__(self, arguments: argparse.Namespace) -> None:
        self._arguments = arguments
        self._options = {
            name: value for name in _DECODING_OPTIONS if (value := getattr(arguments, name)) is not None
        }
        store = find_store(arguments.memory[0]) if len(arguments.memory or []) == 1 else None
        self._memory = arguments.memory if store is None else store
        self.store_languages: Languages = (None, None) if store is None else (store.src_lang, store.tgt_lang)
        self._load = cache(partial(options.load_model, arguments))
        self._drafters: dict[tuple[str, str], ParallelDrafter] = {}
        self._ready: dict[Languages, tuple[Setup, Worker]] = {}
        self._to_explain: dict[tuple[Languages, Source], Translation] = {}
        self.spreader = Spreader(self._translate_here, Processes(alone=not arguments.distributed))

    def worker_for(self, file: JobFile) -> Worker:
        return self._prepare(_languages(file))[1]

    def explained(self, finished: Finished) -> list[dict[str, Any]]:
        """The explanation of each source of a finished file.

        The journal keeps too little for an explanation, so what an earlier run did is done again.
        """
        languages, sources = _languages(finished.file), finished.sources
        if earlier := [source for source in sources if (languages, source) not in self._to_explain]:
            self._translate(languages, earlier)
        setup, ranked = self._prepare(languages)[0], [[self._to_explain[languages, one]] for one in sources]
        texts = [source.text for source in sources]
        return [best for best, *_ in explain(setup, texts, ranked, **self._options_for(setup))]

    def _prepare(self, languages: Languages) -> tuple[Setup, Worker]:
        if languages not in self._ready:
            setup = Setup.of(
                *self._load(), *languages, self._arguments.prefix, self._memory, self._arguments.glossary
            )
            if self._arguments.drafter:
                self._drafters[setup.languages] = ParallelDrafter(self._arguments.drafter, setup)
            # A job that ran out of memory resumes with smaller batches, and drafts change no result.
            settings = self._options_for(setup) | {"batch_size": 0}
            settings.pop("drafter", None)
            digest = fingerprint(setup, self._arguments.prefix, sorted(settings.items()))
            self._ready[languages] = (
                setup,
                Worker(
                    partial(self._translate, languages), digest, setup.store is not None, self.spreader.count
                ),
            )
        return self._ready[languages]

    def _options_for(self, setup: Setup) -> dict[str, Any]:
        """The options with the mode that is in fact used, so that a job is never resumed in another."""
        drafter = self._drafters.get(setup.languages)
        given = drafter.added_to(self._options) if drafter else self._options
        return given | options.mode(self._arguments, setup, **given)

    def _translate_here(self, languages: Languages, sources: list[Source]) -> list[Translation]:
        setup, (texts, usages) = self._prepare(languages)[0], zip(*sources, strict=True)
        return [best for best, *_ in setup.translate(texts, usages=usages, **self._options_for(setup))]

    def _translate(self, languages: Languages, sources: list[Source]) -> list[Translation]:
        translations = self.spreader.map(languages, sources)
        if self._arguments.explain:
            self._to_explain |= {(languages, s): one for s, one in zip(sources, translations, strict=True)}
        return translations
