"""Opening glossaries, whatever they are kept in, and merging them in order of priority."""

import io
import logging
import os
import reprlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import groupby
from pathlib import Path
from typing import Any

from lxml import etree

from ...text.glossary import Term
from ...text.terms import Glossary
from ..reading import naming_errors, open_unpacked
from ..xml import PARSER_OPTIONS, clear_errors, local_name
from .multiterm import read_multiterm
from .pairs import Pair, gather, others
from .status import Status
from .table import read_table
from .tbx import read_tbx

logger = logging.getLogger(__name__)

MAX_FILE_BYTES = 256 * 2**20

Reader = Callable[[bytes, str, str], Iterable[Pair]]
_TABLE_SUFFIXES = (".tsv", ".csv", ".txt", ".tab", ".utf8")
_XML_SUFFIXES = (".tbx", ".xml")
_READERS_BY_ROOT: dict[str, Reader] = {"martif": read_tbx, "tbx": read_tbx, "mtf": read_multiterm}


def open_glossary(glossaries: Any, src_lang: str, tgt_lang: str) -> Glossary:
    """The terms of `read_glossaries`, ready to be found."""
    return Glossary(read_glossaries(glossaries, src_lang, tgt_lang), src_lang, tgt_lang)


def read_glossaries(glossaries: Any, src_lang: str, tgt_lang: str) -> list[Term]:
    """One term for each source in a file, a dict, pairs, or a list of those in order of priority."""
    merged: dict[str, Term] = {}
    for terms in _each_glossary(glossaries, src_lang, tgt_lang):
        for term in terms:
            key = term.source.casefold()
            merged[key] = _overruled(term, merged[key]) if key in merged else term
    return list(merged.values())


def _overruled(later: Term, first: Term) -> Term:
    """The first term, with what a later one adds without contradicting it."""
    targets = first.targets or others(later.targets, first.forbidden)
    return Term(first.source, targets, others(first.forbidden + later.forbidden, targets))


def _each_glossary(given: Any, src_lang: str, tgt_lang: str) -> Iterator[list[Term]]:
    if isinstance(given, str | os.PathLike):
        yield _read_file(os.fspath(given), src_lang, tgt_lang)
    elif isinstance(given, Mapping):
        yield _read_objects(given.items())
    elif isinstance(given, Iterable):
        for are_pairs, members in groupby(given, _is_pair):
            if are_pairs:
                yield _read_objects(members)
            else:
                for member in members:
                    yield from _each_glossary(member, src_lang, tgt_lang)
    else:
        raise ValueError(
            f"A glossary is a file, a dict or (source, target) pairs, not {reprlib.repr(given)}."
        )


def _is_pair(member: Any) -> bool:
    return isinstance(member, tuple | list) and bool(member) and isinstance(member[0], str)


def _read_objects(members: Iterable[Any]) -> list[Term]:
    with naming_errors("The glossary"):
        return gather(pair for member in members for pair in _object_pairs(member))[0]


def _object_pairs(member: Any) -> list[Pair]:
    if isinstance(member, Term):
        allowed = [Pair(member.source, target) for target in member.targets]
        return allowed + [Pair(member.source, target, Status.FORBIDDEN) for target in member.forbidden]
    targets = member[-1] if isinstance(member[-1], list | tuple) else [member[-1]]
    are_texts = all(isinstance(text, str) and text.strip() for text in (member[0], *targets))
    if len(member) != 2 or not targets or not are_texts:
        raise ValueError(f"{reprlib.repr(member)} is not a term with a translation or a list of synonyms.")
    return [Pair(member[0], target) for target in targets]


def _read_file(name: str, src_lang: str, tgt_lang: str) -> list[Term]:
    path = Path(name).expanduser()
    if not path.is_file():
        raise FileNotFoundError(f"{name}: No such file.")
    with naming_errors(name):
        suffix = Path(path.name.lower().removesuffix(".gz")).suffix
        if suffix not in (suffixes := _XML_SUFFIXES + _TABLE_SUFFIXES):
            raise ValueError(f"Unknown kind of file. A glossary's name ends in one of {', '.join(suffixes)}.")
        with open_unpacked(path) as file:
            data = file.read(MAX_FILE_BYTES + 1)
        if len(data) > MAX_FILE_BYTES:
            raise ValueError(f"It is larger than the limit of {MAX_FILE_BYTES // 2**20} MiB.")
        read = _xml_reader(data) if suffix in _XML_SUFFIXES else read_table
        terms, incomplete = gather(read(data, src_lang, tgt_lang))
        if not terms:
            raise ValueError(f"It has no term in both '{src_lang}' and '{tgt_lang}'.")
    if incomplete:
        logger.warning("%s: read %d terms and skipped %d that lack a side.", name, len(terms), incomplete)
    return terms


def _xml_reader(data: bytes) -> Reader:
    with clear_errors():
        _, root = next(etree.iterparse(io.BytesIO(data), events=["start"], **PARSER_OPTIONS))
    if local_name(root) not in _READERS_BY_ROOT:
        raise ValueError(f"It is neither TBX nor MultiTerm XML: its root element is <{local_name(root)}>.")
    return _READERS_BY_ROOT[local_name(root)]
