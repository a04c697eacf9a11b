"""Two text files that are aligned line by line, such as train.en and train.de."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import chain
from pathlib import Path
from typing import Any

from ..text.languages import base_language
from .locales import find_keyed_pair
from .units import Unit


def find_pair(path: Path, src_lang: str, tgt_lang: str) -> tuple[Path, Path] | None:
    """The source and target files, given either of them or, as in fairseq, their common prefix."""
    for codes in ((src_lang, tgt_lang), (base_language(src_lang), base_language(tgt_lang))):
        either = "|".join(map(re.escape, codes))
        found = re.fullmatch(rf"(|.*[._-])(?:{either})((?:\.txt)?(?:\.gz)?)", path.name)
        start, end = found.groups() if found else (f"{path.name}.", "")
        source, target = (path.parent / f"{start}{code}{end}" for code in codes)
        if source.is_file() and target.is_file() and (found or not path.exists()):
            return source, target
    return None


def _pair_of(path: Path, src_lang: str, tgt_lang: str) -> tuple[Path, Path] | None:
    """Both files of a memory that is kept in two, aligned by line or by key."""
    return find_pair(path, src_lang, tgt_lang) or find_keyed_pair(path, src_lang, tgt_lang)


def memory_files(names: Sequence[str], src_lang: str | None, tgt_lang: str | None) -> set[Path]:
    """The resolved paths of the memories, with the other file of each that is kept in two."""
    paths = [Path(name) for name in names]
    pairs = [_pair_of(path, src_lang, tgt_lang) or () for path in paths] if src_lang and tgt_lang else []
    return {path.resolve() for path in chain(paths, *pairs)}


def without_partners(memories: list[Any], src_lang: str, tgt_lang: str) -> list[Any]:
    """The memories less each second file of a pair, so that naming both files reads the pair once."""
    unique: dict[object, Any] = {}
    for place, memory in enumerate(memories):
        pair = _pair_of(Path(memory), src_lang, tgt_lang) if isinstance(memory, str | os.PathLike) else None
        unique.setdefault(pair or place, memory)
    return list(unique.values())


def read_aligned(source_text: str, target_text: str) -> Iterator[Unit]:
    sources, targets = (text.rstrip("\n").split("\n") for text in (source_text, target_text))
    if len(sources) != len(targets):
        raise ValueError(f"The source file has {len(sources)} lines and the target file has {len(targets)}.")
    return (
        Unit(None, source, target)
        for source, target in zip(sources, targets, strict=True)
        if source or target
    )
