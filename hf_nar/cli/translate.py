"""hf-nar translate"""

import argparse
import os
import shutil
import sys
from pathlib import Path

from ..formats.aligned import find_pair
from ..formats.documents import is_bilingual, open_document
from ..formats.plain import TextDocument
from ..formats.reading import naming_errors
from ..formats.targets import Document, Target
from ..pipeline.explanation import explain, explanation_page
from ..pipeline.setup import Setup
from ..pipeline.translation import log_flags
from ..text.segments import check_length
from . import options

# The pipeline's name for each option that is passed on as it is.
_DECODING_OPTIONS = ("batch_size", "num_beams", "fast", "decoding", "num_iterations", "length_beam_size")


def run(arguments: argparse.Namespace) -> None:
    document = _read(arguments)
    _check_outputs(arguments, document)
    if not document.sources and not isinstance(document, TextDocument):
        print(f"hf-nar: {arguments.input} has no empty targets to fill.", file=sys.stderr)
    for source in document.sources:
        check_length(source)
    model, tokenizer = options.load_model(arguments)
    setup = Setup.of(
        model, tokenizer, document.src_lang, document.tgt_lang, arguments.prefix, arguments.memory
    )
    given = {name: value for name in _DECODING_OPTIONS if (value := getattr(arguments, name)) is not None}
    ranked = setup.translate(document.sources, **given)
    translations = [best for best, *_ in ranked]
    log_flags(document.sources, translations)
    translated = document.filled([Target(translation.text) for translation in translations])
    if arguments.output:
        _write(arguments.output, translated)
    else:
        sys.stdout.buffer.write(translated)
        sys.stdout.buffer.flush()
    if arguments.explain:
        results = [best for best, *_ in explain(setup, document.sources, ranked, **given)]
        _write(arguments.explain, explanation_page(results, arguments.model).encode())


def _read(arguments: argparse.Namespace) -> Document:
    if arguments.input != "-":
        return open_document(Path(arguments.input), arguments.src, arguments.tgt)
    with naming_errors("Standard input"):
        return TextDocument(sys.stdin.buffer.read(), arguments.src, arguments.tgt)


def _check_outputs(arguments: argparse.Namespace, document: Document) -> None:
    """Before the work, not after it."""
    taken = {Path(name).resolve() for name in arguments.memory or []}
    if document.src_lang and document.tgt_lang:
        taken.update(*(find_pair(path, document.src_lang, document.tgt_lang) or () for path in list(taken)))
    for path in filter(None, (arguments.output, arguments.explain)):
        if path.is_dir() or not path.parent.is_dir():
            raise ValueError(f"Cannot write {path}: it is a folder, or its folder does not exist.")
        is_input = path.resolve() == Path(arguments.input).resolve()
        fills_in_place = path is arguments.output and is_bilingual(path)
        if (is_input and not fills_in_place) or (not is_input and path.resolve() in taken):
            raise ValueError(f"Writing {path} would overwrite another file of this command.")
        taken.add(path.resolve())


def _write(path: Path, data: bytes) -> None:
    if not path.is_file():  # new, or a pipe such as /dev/stdout
        path.write_bytes(data)
        return
    # A full disk must not cost the file that is being filled in place.
    path = path.resolve()
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    try:
        draft.write_bytes(data)
        shutil.copymode(path, draft)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
