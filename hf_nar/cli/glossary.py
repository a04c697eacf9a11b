"""hf-nar glossary extract"""

import argparse
import sys
from pathlib import Path
from typing import Any

from ..evaluation.extraction import extract_terms, proposal_table
from ..formats.writing import is_stream, write_whole
from ..pipeline.setup import DEFAULT_BATCH_SIZE, Setup
from ..retrieval.store import find_store, read_memories
from . import options

_SEPARATORS = {".tsv": "\t", ".txt": "\t", ".csv": ","}


def extract(arguments: argparse.Namespace) -> None:
    """List the terms that a memory translates consistently and the model does not."""
    output = arguments.output
    separator = "\t" if output is None or is_stream(output) else _separator_of_new_file(output)
    first, *others = arguments.files
    store = find_store(first)
    languages = (
        arguments.src or getattr(store, "src_lang", ""),
        arguments.tgt or getattr(store, "tgt_lang", ""),
    )
    if not all(languages):
        raise ValueError(f"Reading {first} needs both languages: give --src and --tgt.")
    entries = read_memories([first if store is None else store, *others], *languages)
    setup = Setup.of(*options.load_model(arguments), *languages, arguments.prefix)
    settings: dict[str, Any] = {"batch_size": arguments.batch_size or DEFAULT_BATCH_SIZE}
    settings |= options.mode(arguments, setup)

    def translate(sources: list[str]) -> list[str]:
        _say(f"Translating {len(sources)} sentences, to see which terms the model has.")
        return [best.text for best, *_ in setup.translate(sources, **settings)]

    proposals = extract_terms(entries, languages, translate, arguments.min_count)
    table = proposal_table(proposals, languages, separator)
    if output:
        # Without the byte-order mark, Excel reads the file in a Windows code page.
        write_whole(output, table.encode("utf-8-sig"))
    else:
        sys.stdout.buffer.write(table.encode())
        sys.stdout.buffer.flush()
    advice = (
        "Read them before you pass them to --glossary." if proposals else "A lower --min-count may find some."
    )
    _say(f"Terms proposed from {len(entries)} entries: {len(proposals)}. {advice}")


def _separator_of_new_file(path: Path) -> str:
    if path.suffix.lower() not in _SEPARATORS:
        raise ValueError(f"Cannot write {path}: the name of the table ends in {', '.join(_SEPARATORS)}.")
    if path.exists():
        raise FileExistsError(f"{path} exists already, and may have your edits. Remove it, or name another.")
    if not path.parent.is_dir():
        raise ValueError(f"Cannot write {path}: its folder does not exist.")
    return _SEPARATORS[path.suffix.lower()]


def _say(message: str) -> None:
    print(f"hf-nar: {message}", file=sys.stderr)
