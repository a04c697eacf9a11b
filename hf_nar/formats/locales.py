"""Finding the same file in another language, as de.json for en.json or values-de for values."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

from ..text.languages import base_language, find_language, same_language
from .records import is_json_lines
from .registry import formats_of

_MAX_LEVELS = 3  # the language is in the name of the file, of its folder, or of the folder above that


def find_keyed_pair(path: Path, src_lang: str, tgt_lang: str) -> tuple[Path, Path] | None:
    """The two files of a memory in a keyed format, given either of them."""
    if not path.is_file() or not any(row.is_keyed for row in formats_of(path.suffix)) or is_json_lines(path):
        return None
    return find_locale_pair(path, src_lang, tgt_lang)


def find_locale_pair(path: Path, src_lang: str, tgt_lang: str) -> tuple[Path, Path] | None:
    """The source and target files, given either of them. The source's path need not name its language."""
    path = Path(os.path.abspath(path))
    for level in [path, *path.parents][:_MAX_LEVELS]:
        rest = path.relative_to(level)
        if labelled := _labelled(level.name, tgt_lang):
            stem = labelled[0]
            unlabelled = (level.parent / name / rest for name in (stem, f"Base{stem}") if name)
            source = _sibling(level, rest, stem, src_lang) or next(filter(Path.is_file, unlabelled), None)
            if source:
                return source, path
        else:
            stem = (_labelled(level.name, src_lang) or (level.name.removeprefix("Base"),))[0]
            if target := _sibling(level, rest, stem, tgt_lang):
                return path, target
    return None


def _labelled(name: str, language: str) -> tuple[str, str] | None:
    """The name without its code for `language`, and that code."""
    base = re.escape(base_language(language))
    code = rf"{base}(?:[-_][A-Z][a-z]{{3}})?(?:[-_]r?(?:[A-Z]{{2}}|\d{{3}})|[-_][a-z]{{2}})?"
    for found in re.finditer(rf"(?:^|[._-])({code})(?=$|[._-])", name):
        label = re.sub(r"-r(?=[A-Z])", "-", found[1])  # Android writes pt-rBR
        if same_language(language, label):
            return name[: found.start()] + name[found.end() :], label
    return None


def _sibling(level: Path, rest: Path, stem: str, language: str) -> Path | None:
    found = dict(_siblings(level, rest, stem, language))
    label = find_language(language, found)
    return None if label is None else found[label]


def _siblings(level: Path, rest: Path, stem: str, language: str) -> Iterator[tuple[str, Path]]:
    for other in level.parent.glob(f"*{base_language(language)}*"):
        labelled = _labelled(other.name, language)
        if labelled and labelled[0] == stem and other != level and (other / rest).is_file():
            yield labelled[1], other / rest
