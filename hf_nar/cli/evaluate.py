"""hf-nar evaluate"""

import argparse
import json
import sys
from functools import cache
from importlib.metadata import version
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from transformers import AutoModelForCausalLM

from ..evaluation import comparison
from ..evaluation.comparison import System, contrast
from ..evaluation.contrastive import read_contrastive
from ..evaluation.lineup import line_up, parse_settings, with_drafter, with_glossary
from ..evaluation.report import save_plots, tables
from ..evaluation.scores import make_bleu
from ..evaluation.systems import Output
from ..formats.files import read_entries
from ..formats.glossaries.reading import open_glossary
from ..formats.reading import decode_text, naming_errors
from ..formats.writing import write_whole
from ..retrieval.store import find_store
from ..text.terms import Glossary
from . import options


def run(arguments: argparse.Namespace) -> None:

    wanted = [parse_settings(text) for text in arguments.system or ([""] if arguments.model else [])]
    _check(arguments, wanted)
    if arguments.drafter:
        wanted = with_drafter(wanted, arguments.drafter)
    memories = [store if (store := find_store(name)) is not None else name for name in arguments.memory]
    first = memories[0] if memories else None
    languages = (
        arguments.src or getattr(first, "src_lang", ""),
        arguments.tgt or getattr(first, "tgt_lang", ""),
    )
    if not all(languages):
        raise ValueError("Give both languages: --src and --tgt.")
    items = read_contrastive(arguments.contrastive)[: arguments.limit] if arguments.contrastive else None
    entries = read_entries(arguments.test, *languages, "test") if arguments.test else []
    given = {
        str(path): _read_hypotheses(path, len(entries), arguments.limit) for path in arguments.hypotheses
    }
    glossary = open_glossary(arguments.glossary, *languages) if arguments.glossary else None

    @cache
    def load(name: str | None) -> Any:
        return options.load_model(argparse.Namespace(**vars(arguments) | {"model": name or arguments.model}))

    with TemporaryDirectory(prefix="hf-nar-", ignore_cleanup_errors=True) as scratch:
        systems = line_up(wanted, load, memories, languages, arguments.prefix, Path(scratch))
        report: dict[str, Any] = {"systems": {}}
        if entries:
            report = _measure(arguments, entries[: arguments.limit], languages[1], systems, given, glossary)
        for name, result in (contrast(items, systems) if items else {}).items():
            report["systems"].setdefault(name, {}).update(result)

    print(tables(report), flush=True)
    if arguments.json:
        write_whole(arguments.json, (json.dumps(report, indent=1, ensure_ascii=False) + "\n").encode())
    if arguments.plots:
        arguments.plots.mkdir(parents=True, exist_ok=True)
        save_plots(report, arguments.plots)


def _measure(
    arguments: argparse.Namespace,
    entries: list[Any],
    language: str,
    systems: dict[str, System],
    given: dict[str, list[str]],
    glossary: Glossary | None,
) -> dict[str, Any]:

    _, sources, references, *_ = zip(*entries, strict=True)
    test = comparison.TestSet(sources, references, language, arguments.tokenize)
    if glossary and not arguments.bare:
        systems = with_glossary(systems, glossary)
    # Whatever can fail does so before the long work. One sentence also warms each system up.
    make_bleu(language, arguments.tokenize)
    first = next(iter(systems.values()), None)
    if name := arguments.language_model:
        judge = AutoModelForCausalLM.from_pretrained(name), options.load_tokenizer(name)
        judge[0].to(first.model.device if first else arguments.device or "cpu")
    fast = bool(arguments.fast) if arguments.bare else arguments.fast
    systems = dict(systems)
    for name, system in systems.items():
        try:
            systems[name] = system.in_mode(fast)
            systems[name].translate([min(sources, key=len)], 1, arguments.bare)
        except TypeError as error:
            raise ValueError(f"A value in the system '{name}' is of the wrong kind: {error}") from error
    with_memory = {name: system for name, system in systems.items() if system.store is not None}
    bands, copies = (
        comparison.match_memory(test, next(iter(with_memory.values()))) if with_memory else ([], None)
    )

    outputs = {}
    for name, system in systems.items():
        print(f"Translating {len(sources)} sentences: {name}", file=sys.stderr)
        outputs[name] = system.translate(sources, arguments.batch_size, arguments.bare)
    outputs |= {comparison.COPY: copies} if copies else {}
    outputs |= {f"file {name}" if name in outputs else name: Output(texts) for name, texts in given.items()}
    report = comparison.score(test, outputs, first.tokens if first else str.split)
    for name, result in report["systems"].items():
        if name in systems:
            result["mode"] = systems[name].mode
        if bands:
            result |= comparison.by_match(test, result["translations"], bands)
        if glossary:
            result |= comparison.term_success(test, result["translations"], glossary)
        if name in with_memory:
            result |= comparison.memory_measures(test, with_memory[name])
        if arguments.language_model:
            result |= comparison.perplexity(result["translations"], *judge)
    if systems:
        report["signatures"]["hf-nar"] = _signature(list(systems.values()), arguments.bare)
    if arguments.language_model:
        report["systems"]["references"] = comparison.perplexity(references, *judge)
    return report


def _signature(systems: list[System], bare: bool) -> str:
    """How the translations were made, in the form of sacreBLEU's signatures."""
    fields = {
        "mode": {system.mode for system in systems},
        "pipeline": {"no" if bare else "yes"},
        "device": {system.model.device.type for system in systems},
        "version": {version("hf-nar")},
    }
    return "|".join(f"{name}:{'+'.join(sorted(values))}" for name, values in fields.items())


def _check(arguments: argparse.Namespace, wanted: list[dict[str, Any]]) -> None:
    if not (arguments.test or arguments.contrastive):
        raise ValueError("Give a file of test pairs, or --contrastive FILE.")
    if not arguments.test and (
        arguments.hypotheses or arguments.glossary or arguments.language_model or arguments.plots
    ):
        raise ValueError("--hypotheses, --glossary, --language-model and --plots need a file of test pairs.")
    needs_model = arguments.memory or arguments.drafter or arguments.contrastive or not arguments.hypotheses
    if not arguments.model and (
        any("model" not in settings for settings in wanted) or (needs_model and not wanted)
    ):
        raise ValueError("Give --model. Only files of --hypotheses can be scored without one.")
    if path := arguments.json:
        inputs = [arguments.test, arguments.contrastive, *arguments.memory, *arguments.hypotheses]
        inputs += arguments.glossary or []
        if path.is_dir() or not path.parent.is_dir():
            raise ValueError(f"Cannot write {path}: it is a folder, or its folder does not exist.")
        if path.resolve() in {Path(name).resolve() for name in inputs if name}:
            raise ValueError(f"Writing {path} would overwrite another file of this command.")
    if arguments.plots and arguments.plots.is_file():
        raise ValueError(f"{arguments.plots} is a file, and --plots takes a folder.")


def _read_hypotheses(path: Path, count: int, limit: int | None) -> list[str]:
    """A file's translations, one for each line.

    An empty line is an empty translation, unless it is one too many at the end.
    """
    with naming_errors(str(path)):
        lines = decode_text(path.read_bytes()).removesuffix("\n").split("\n")
        wanted = min(count, limit or count)
        while len(lines) > wanted and len(lines) != count and not lines[-1].strip():
            lines.pop()
        if len(lines) not in (count, wanted):
            raise ValueError(f"It has {len(lines)} lines, and the test set has {count} pairs.")
    return [line.strip() for line in lines[:wanted]]
