"""The speed benchmark's results on disk, from which a run goes on and the report is made.

FOLDER/DEVICE/TABLE.json has figures. FOLDER/translations/KIND/CORPUS/SYSTEM.jsonl has a test split's
translations. KIND is the device or, for `generate()`, float32, which any machine may supply.
"""

import hashlib
import json
import re
from collections.abc import Mapping
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Any

from lineup import System
from systems import Materials

import hf_nar
from hf_nar.formats.writing import write_whole


@cache
def code_digest() -> str:
    """Tells figures of this version of the package from those of another."""
    files = sorted(Path(hf_nar.__file__).parent.rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in files)).hexdigest()[:8]


class Figures:
    """One table's figures on one kind of device, by measurement and then by system."""

    def __init__(self, folder: Path, device: str, table: str) -> None:
        self._path = folder / device / f"{table}.json"

    def read(self) -> dict[str, dict[str, Any]]:
        return json.loads(self._path.read_text()) if self._path.exists() else {}

    def add(self, measurement: str, system: System, figures: Mapping[str, Any]) -> None:
        known = self.read()
        known.setdefault(measurement, {})[system.name] = figures
        self._path.parent.mkdir(parents=True, exist_ok=True)
        write_whole(self._path, json.dumps(known, indent=1).encode())


class Translations:
    """A system's translations of a test split. No timed run reads them."""

    def __init__(self, folder: Path, system: System, materials: Materials) -> None:
        kind = "float32" if system.engine in ("generate", "pipeline") else materials.device
        name = "-".join(re.findall(r"\w+", f"{Path(materials.model_of(system)).name} {system.name}".lower()))
        self._path = folder / "translations" / kind / materials.corpus.name / f"{name}.jsonl"
        self.by_source: dict[str, str] = {}
        self.codes: set[str] = set()
        for line in self._path.read_text().splitlines() if self._path.exists() else []:
            with suppress(ValueError):  # a line that a kill cut short
                self._take(json.loads(line))

    def add(self, by_source: Mapping[str, str]) -> None:
        record = {"code": code_digest(), "translations": by_source}
        self._path.parent.mkdir(parents=True, exist_ok=True)
        with self._path.open("a") as file:
            file.write(f"\n{json.dumps(record)}")
        self._take(record)

    def clear(self) -> None:
        self._path.unlink(missing_ok=True)
        self.by_source, self.codes = {}, set()

    def _take(self, record: Mapping[str, Any]) -> None:
        self.by_source |= record["translations"]
        self.codes.add(record["code"])
