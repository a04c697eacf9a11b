"""Which files a job reads and writes, settled before any work is done."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

from ..formats.aligned import memory_files
from ..formats.documents import document_format, open_document
from ..formats.folders import find_documents
from ..formats.plain import TextDocument
from ..formats.reading import naming_errors
from ..formats.registry import TEXT, Format
from ..formats.targets import Document, Filled, HasFuzzy, Target
from ..text.segments import check_length
from . import collector

Languages = tuple[str | None, str | None]


class JobFile(NamedTuple):
    """One input of a job, opened, and where its translation goes."""

    path: Path | None  # None for standard input
    format: Format
    document: Document
    output: Path | None  # None for standard output
    adds_to_output: bool = False  # the document is its output as that stands, with the gaps to be filled


class _Kept:
    """A translation that has no keys to update it by."""

    src_lang = tgt_lang = None

    def __init__(self, path: Path, source: Path) -> None:
        self._path, self._is_stale = path, source.stat().st_mtime > path.stat().st_mtime
        self.sources: list[str] = []

    def filled(self, targets: Sequence[Target]) -> Filled:
        warning = "kept it, although its source is newer. Delete it to have it translated again"
        return Filled(self._path.read_bytes(), [warning] * self._is_stale)


@dataclass(frozen=True)
class Opener:
    """Opens a job's inputs."""

    languages: Languages = (None, None)
    store_languages: Languages = (None, None)  # for a file that does not name its own
    format_name: str | None = None
    updates: bool = False
    redoes_fuzzy: bool = False

    def open_all(self, inputs: Sequence[Path], folder: Path | None = None) -> list[JobFile]:
        """Open files and folders, whose outputs get the same names in `folder`."""
        found = find_documents(inputs, self.format_name, folder)
        files = (self.open(path, folder and folder / inner) for path, inner in found)
        return [file for file in files if not _is_needless(file)]

    def open(self, path: Path, output: Path | None) -> JobFile:
        row = document_format(path, self.format_name)
        is_in_place = output is not None and output.resolve() == path.resolve()
        if is_in_place and not row.is_bilingual:
            raise ValueError(f"Writing {output} would overwrite another file of this command.")
        is_kept = self.updates and not is_in_place and output and output.is_file() and output.stat().st_size
        existing = output if is_kept else None
        if existing and not row.open_update:
            return JobFile(path, row, _Kept(existing, path), output, adds_to_output=True)
        with collector.paused():
            document = open_document(path, *self._languages_for(row), self.format_name, existing)
        return self._checked(JobFile(path, row, document, output, is_in_place or existing is not None))

    def open_data(self, data: bytes, output: Path | None, name: str = "Standard input") -> JobFile:
        """Open bytes as a file called `name` would be opened."""
        if not self.updates and document_format(Path(name), self.format_name) is TEXT:
            with naming_errors(name):
                document = TextDocument(data, *self._languages_for(TEXT))
            return self._checked(JobFile(Path(name), TEXT, document, output))._replace(path=None)
        with TemporaryDirectory() as folder:
            (path := Path(folder, name)).write_bytes(data)
            try:
                return self.open(path, output)._replace(path=None)
            except ValueError as error:
                raise ValueError(str(error).replace(str(path), path.name)) from error

    def _languages_for(self, row: Format) -> Languages:
        fallback = (None, None) if row.is_bilingual else self.store_languages
        src_lang, tgt_lang = self.languages[0] or fallback[0], self.languages[1] or fallback[1]
        if row.is_keyed and not tgt_lang:
            raise ValueError(f"A {row.name} file needs the target language, for its plurals: give --tgt.")
        return src_lang, tgt_lang

    def _checked(self, file: JobFile) -> JobFile:
        if self.redoes_fuzzy and isinstance(file.document, HasFuzzy):
            file.document.redo_fuzzy()
        with naming_errors(str(file.path)):
            for source in file.document.sources:
                check_length(source)
        return file


def _is_needless(file: JobFile) -> bool:
    """Whether a file is optional and has nothing to translate.

    A copy of Android's colors.xml in values-de would even overrule the one in values-night.
    """
    return file.format.is_optional and not (file.document.sources or file.adds_to_output)


def check_outputs(files: Sequence[JobFile], memories: Sequence[str], others: Sequence[Path]) -> None:
    """Refuse a job that would write over an input or a memory, or write one file twice."""
    taken = {file.path.resolve() for file in files if file.path}
    for languages in {(file.document.src_lang, file.document.tgt_lang) for file in files}:
        taken |= memory_files(memories, *languages)
    outputs = [(file.output, file.adds_to_output) for file in files if file.output]
    written: set[Path] = set()
    for path, loses_nothing in [*outputs, *((path, False) for path in others)]:
        if path.is_dir():
            raise ValueError(f"Cannot write {path}: it is a folder.")
        if path.resolve() in written or (path.resolve() in taken and not loses_nothing):
            raise ValueError(f"Writing {path} would overwrite another file of this command.")
        written.add(path.resolve())
