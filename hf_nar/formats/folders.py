"""The documents that a list of files and folders stands for."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from .documents import named_format
from .registry import FORMATS

logger = logging.getLogger(__name__)


def find_documents(
    inputs: Sequence[Path], format_name: str | None = None, output: Path | None = None
) -> list[tuple[Path, Path]]:
    """Each file with its path inside its input. A folder gives no hidden file, and none from `output`."""
    found: dict[Path, Path] = {}
    for given in inputs:
        for path in _documents_in(given, format_name, output) if given.is_dir() else [given]:
            found.setdefault(path, path.relative_to(given if given.is_dir() else given.parent))
    return list(found.items())


def _documents_in(folder: Path, format_name: str | None, output: Path | None) -> list[Path]:
    rows = [named_format(format_name)] if format_name else [row for row in FORMATS if row.open_document]
    suffixes = {suffix for row in rows for suffix in row.suffixes}
    files = list(_files(folder, output and output.resolve()))
    if skipped := Counter(path.suffix.lower() for path in files if path.suffix.lower() not in suffixes):
        counts = ", ".join(f"{count} {suffix or 'with no suffix'}" for suffix, count in skipped.most_common())
        logger.warning("%s: passed over files in other formats (%s).", folder, counts)
    if len(files) == skipped.total():
        raise ValueError(f"{folder}: It has no files that can be translated.")
    return [path for path in files if path.suffix.lower() in suffixes]


def _files(folder: Path, excluded: Path | None) -> Iterator[Path]:
    # Word keeps a lock file called ~$name.docx beside an open document.
    for path in sorted(path for path in folder.iterdir() if not path.name.startswith((".", "~$"))):
        if path.is_file():
            yield path
        elif path.is_dir() and not path.is_symlink() and path.resolve() != excluded:
            yield from _files(path, excluded)
