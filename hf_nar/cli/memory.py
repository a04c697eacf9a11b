"""hf-nar memory build | export | info | add | remove | tune"""

import argparse
import sys
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any

from ..families.identity import ModelIdentity
from ..families.registry import family_of
from ..formats.aligned import memory_files
from ..formats.files import read_entries
from ..formats.records import json_lines
from ..formats.registry import formats_of
from ..formats.tmx import tmx_lines
from ..formats.writing import write_whole
from ..pipeline.setup import DEFAULT_BATCH_SIZE
from ..retrieval import hub, storage
from ..retrieval.store import Store, find_store, read_memories
from . import options

_WRITERS = {"jsonl": json_lines, "tmx": tmx_lines}


def build(arguments: argparse.Namespace) -> None:
    """Compute a memory's keys and save them as a store. Run it again to resume."""
    first = find_store(arguments.files[0]) if arguments.files else None
    output = Path(arguments.output)
    is_own_input = any(Path(name).resolve() == output.resolve() for name in arguments.files)
    if storage.is_store(output) and not (is_own_input or arguments.overwrite):
        raise ValueError(f"{output} is a store already. Use hf-nar memory add, or --overwrite to replace it.")
    src_lang, tgt_lang = _languages(arguments, first)
    model, tokenizer = options.load_model(arguments)
    family = family_of(model)
    settings: dict[str, Any] = {"ngram": arguments.ngram or family.default_ngram, "prefix": arguments.prefix}
    settings["key_pass"] = arguments.key_pass
    settings["keep_duplicates"] = arguments.keep_duplicates
    if first is not None:
        settings |= {"ngram": arguments.ngram or first.ngram, "knn_config": first.knn_config}
        if arguments.key_pass is None and family.is_parallel:
            settings["key_pass"] = first.contents.keying.get("key_pass")
        if arguments.keep_duplicates is None:
            settings["keep_duplicates"] = first.contents.keep_duplicates
        if arguments.prefix is None and ModelIdentity.of(model).matches(first.contents.model):
            settings["prefix"] = first.contents.prefix
    memories = _with_first(arguments.files, first)
    store = Store.build(
        model, tokenizer, memories, src_lang=src_lang, tgt_lang=tgt_lang, output_dir=output, **settings
    )
    print(f"Saved {len(store)} entries in {arguments.output}.", file=sys.stderr)


def export(arguments: argparse.Namespace) -> None:
    """Print a memory's entries as JSON Lines or TMX."""
    first, output = find_store(arguments.files[0]), arguments.output
    languages = _languages(arguments, first)
    if output and output.resolve() in memory_files(arguments.files, *languages):
        raise ValueError(f"Writing {output} would overwrite another file of this command.")
    name = arguments.format or next(
        (row.name for row in formats_of(output.suffix if output else "")), "jsonl"
    )
    if name not in _WRITERS:
        raise ValueError(f"Cannot write {output}: a memory is exported as .tmx or .jsonl.")
    entries = read_memories(_with_first(arguments.files, first), *languages)
    lines = (line.encode() for line in _WRITERS[name](entries, *languages))
    if output:
        write_whole(output, b"".join(lines))
    else:
        sys.stdout.buffer.writelines(lines)
        sys.stdout.buffer.flush()


def info(arguments: argparse.Namespace) -> None:
    """Describe a store."""
    folder = hub.locate(arguments.store)
    store = Store.open(folder, arguments.store)
    contents = store.contents
    settings = [f"{name}={value}" for name, value in asdict(store.knn_config).items() if value is not None]
    facts = {
        "entries": len(store),
        "languages": f"{store.src_lang} to {store.tgt_lang}",
        "model": contents.model,
        "n-gram": store.ngram,
        **{name.replace("_", " "): value for name, value in contents.keying.items() if value is not None},
        "keys": sum(part.key_count for part in contents.parts),
        "entries with keys on demand": sum(len(part) for part in contents.parts if not part.has_keys),
        "search": "faiss index" if contents.index else "exact",
        "settings": ", ".join(settings) or "calibrated",
        "entries with the same source": "all are kept" if contents.keep_duplicates else "the newest counts",
        "format version": storage.saved_version(folder),
    }
    for name, value in facts.items():
        print(f"{name}: {value}")


def add(arguments: argparse.Namespace) -> None:
    """Add entries to a store and print their ids. They overrule older entries with the same source."""
    if not arguments.files and not arguments.pair:
        raise ValueError("Give a file to add, or --pair SOURCE TARGET.")
    memories = [arguments.pair, *arguments.files] if arguments.pair else arguments.files
    for entry_id in Store.load(_store_folder(arguments.store)).add(memories, durable=True):
        print(entry_id)


def remove(arguments: argparse.Namespace) -> None:
    """Remove entries from a store, text and keys alike, and print their ids."""
    if not arguments.ids and not arguments.source:
        raise ValueError("Give the ids to remove, or --source TEXT.")
    store = Store.load(_store_folder(arguments.store))
    print(*store.remove(arguments.ids, sources=arguments.source, durable=True), sep="\n")


def tune(arguments: argparse.Namespace) -> None:
    """Choose the keys and the retrieval settings by BLEU, and save them with the store."""
    from ..evaluation import tuning  # slow to import, and translating does without it
    from ..evaluation.report import table

    folder = _store_folder(arguments.store)
    store = Store.load(folder)
    if arguments.validation:
        pairs = read_entries(arguments.validation, store.src_lang, store.tgt_lang, "validation")
    else:
        pairs = tuning.held_out(store, arguments.limit)
    arguments.model = arguments.model or store.contents.model.name
    model, tokenizer = options.load_model(arguments)
    report = partial(print, file=sys.stderr)
    choice, trials = tuning.tune(
        model,
        tokenizer,
        store,
        pairs[: arguments.limit],
        report,
        batch_size=arguments.batch_size or DEFAULT_BATCH_SIZE,
    )
    rows = [[str(t.choice), f"{t.bleu:.2f}", "" if t.p is None else f"{t.p:.3f}"] for t in trials]
    print(table(["Settings, the store's own first", "BLEU", "p"], rows), flush=True)
    if choice == trials[0].choice:
        report(f"Kept {choice}: nothing was significantly better.")
    else:
        tuning.apply(choice, model, tokenizer, folder)
        report(f"Saved {choice} in {arguments.store}.")


def _with_first(names: list[str], first: Store | None) -> list[Any]:
    return names if first is None else [first, *names[1:]]


def _store_folder(name: str) -> Path:
    if not storage.is_store(Path(name)):
        raise FileNotFoundError(f"{name} is not a datastore folder. Make one with hf-nar memory build.")
    return Path(name)


def _languages(arguments: argparse.Namespace, store: Store | None) -> tuple[str, str]:
    if store is not None:
        return arguments.src or store.src_lang, arguments.tgt or store.tgt_lang
    if not (arguments.src and arguments.tgt):
        task = f"Reading {arguments.files[0]}" if arguments.files else "An empty store"
        raise ValueError(f"{task} needs both languages: give --src and --tgt.")
    return arguments.src, arguments.tgt
