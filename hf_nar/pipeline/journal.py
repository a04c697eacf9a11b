"""What a job has translated so far, kept on disk until the job is done."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from ..formats.writing import is_stream, naming_file
from ..text.flags import Flag, Kind
from ..text.term_checks import TermUse
from ..text.usage import Usage
from .translation import Translation


class Source(NamedTuple):
    """What a job translates once, however often it occurs."""

    text: str
    usage: Usage


class Journal:
    """Translations by the fingerprint of their settings and by source. With no `path`, none is saved."""

    def __init__(self, path: Path | None = None) -> None:
        self._path = path
        self._translations: dict[tuple[str, Source], Translation] = {}
        self._outputs: dict[str, tuple[str, list[Source]]] = {}
        self._warnings: dict[str, list[str]] = {}
        if path and path.exists():
            with path.open("rb") as file:
                for line in file:
                    with suppress(ValueError, KeyError, TypeError):  # a line that a kill cut short
                        self._read(json.loads(line))

    @classmethod
    def of_job(cls, inputs: Sequence[Path], output: Path | None, is_folder: bool) -> "Journal":
        """A job's journal: a hidden file among the outputs, with a name that the same command finds again."""
        if output is None or is_stream(output):
            return cls()
        output = output.resolve()
        job = ascii([*sorted(str(path.resolve()) for path in inputs), output.name])
        name = f".hf-nar-{hashlib.sha256(job.encode()).hexdigest()[:8]}.jsonl"
        return cls((output if is_folder else output.parent) / name)

    def __len__(self) -> int:
        return len(self._translations)

    def get(self, fingerprint: str, source: Source) -> Translation | None:
        return self._translations.get((fingerprint, source))

    def add(self, fingerprint: str, translations: Mapping[Source, Translation]) -> None:
        self._translations |= {(fingerprint, source): one for source, one in translations.items()}
        self._append(
            {"settings": fingerprint, "source": source, **vars(one)} for source, one in translations.items()
        )

    def add_output(
        self, output: Path, fingerprint: str, sources: list[Source], warnings: Sequence[str]
    ) -> None:
        """Note what goes into a file, which cannot be told from it once its gaps are filled."""
        name = str(output.resolve())
        self._append([{"settings": fingerprint, "output": name, "sources": sources, "warnings": warnings}])

    def earlier(self, output: Path) -> list[tuple[Source, Translation]]:
        """The sources and translations that an interrupted run had for a file."""
        fingerprint, sources = self._outputs.get(str(output.resolve()), ("", []))
        return [(source, found) for source in sources if (found := self.get(fingerprint, source))]

    def earlier_warnings(self, output: Path) -> list[str]:
        """The warnings of its own that a file had in an interrupted run."""
        return self._warnings.get(str(output.resolve()), [])

    def remove(self) -> None:
        if self._path:
            self._path.unlink(missing_ok=True)

    def _read(self, record: dict[str, Any]) -> None:
        fingerprint = record.pop("settings")
        if "output" in record:
            self._outputs[record["output"]] = fingerprint, list(map(_source, record["sources"]))
            self._warnings[record["output"]] = record["warnings"]
            return
        source = _source(record.pop("source"))
        record["flags"] = [Flag(Kind(kind), *rest) for kind, *rest in record["flags"]]
        record["terms"] = [TermUse(*use) for use in record["terms"]]
        self._translations[fingerprint, source] = Translation(**record)

    def _append(self, records: Iterable[dict[str, Any]]) -> None:
        if self._path is None:
            return
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with naming_file(self._path), self._path.open("a") as file:
            # Each starts with the line break, so that it never continues a line that was cut short.
            file.writelines(f"\n{json.dumps(record)}" for record in records)


def _source(saved: list[Any]) -> Source:
    text, usage = saved
    return Source(text, Usage(*usage))
