"""Memories made of records: JSON Lines, `datasets` rows, and pairs held in Python."""

import json
import sys
from collections.abc import Iterable, Iterator, Mapping
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

from ..text.entries import Entry
from .reading import read_text
from .units import LACKS_LANGUAGE, Unit, find_columns, missing_languages, optional_fields

_find_columns = lru_cache(maxsize=256)(find_columns)


def read_json_lines(path: Path, src_lang: str, tgt_lang: str) -> Iterator[Unit]:
    return _read_numbered(_parse_lines(read_text(path)), "Line", src_lang, tgt_lang)


def is_json_lines(path: Path) -> bool:
    """Whether a file starts with two lines that are objects, and so is no single JSON document."""
    with path.open("rb") as file:
        lines = [line.strip() for line in islice(filter(bytes.strip, file), 2)]
    return len(lines) == 2 and lines[0].endswith(b"}") and lines[1].startswith(b"{")


def read_parquet(path: Path, src_lang: str, tgt_lang: str) -> Iterator[Unit]:
    import datasets  # slow to import, and plain files do without it

    return read_records(datasets.Dataset.from_parquet(str(path)), src_lang, tgt_lang)


def read_records(records: Iterable[Any], src_lang: str, tgt_lang: str) -> Iterator[Unit]:
    return _read_numbered(enumerate(records, 1), "Row", src_lang, tgt_lang)


def _parse_lines(text: str) -> Iterator[tuple[int, Any]]:
    # Not splitlines(): JSON strings may hold U+2028 and its kin unescaped.
    for number, line in enumerate(text.split("\n"), 1):
        if line.strip():
            try:
                yield number, json.loads(line)
            except RecursionError as error:
                limit = sys.getrecursionlimit()
                raise ValueError(f"Line {number} nests deeper than Python's limit of {limit:,}.") from error
            except json.JSONDecodeError as error:
                hint = " A file of messages needs its counterpart, as en.json needs de.json." * (
                    line.strip() == "{"
                )
                raise ValueError(
                    f"Line {number} is not one whole JSON object: {line[:40]!r}.{hint}"
                ) from error


def _read_numbered(
    records: Iterable[tuple[int, Any]], noun: str, src_lang: str, tgt_lang: str
) -> Iterator[Unit]:
    labels_seen: dict[str, None] = {}
    found_languages = False
    for number, record in records:
        where = f"{noun} {number}"
        if isinstance(record, tuple | list) and len(record) == 2:
            record = {"source": record[0], "target": record[1]}
        if not isinstance(record, Mapping):
            raise ValueError(f"{where} is neither a record with named fields nor a (source, target) pair.")
        fields = {str(name).strip().casefold(): value for name, value in record.items()}
        sides = _sides(fields["translation"]) if isinstance(fields.get("translation"), Mapping) else record
        labels = tuple(map(str, sides))
        labels_seen.update(dict.fromkeys(labels))
        columns = _find_columns(labels, src_lang, tgt_lang)
        if columns is None:
            yield Unit(fault=LACKS_LANGUAGE)
            continue
        found_languages = True
        values = list(sides.values())
        has_id = sides is not record or columns.id is not None
        record_id = fields.get("id") if has_id else None
        yield Unit(
            None if record_id is None else str(record_id),
            _text(values[columns.source], where),
            _text(values[columns.target], where),
            **optional_fields(fields),
        )
    if labels_seen and not found_languages:
        raise ValueError(missing_languages(src_lang, tgt_lang, labels_seen))


def _sides(translation: Mapping[str, Any]) -> Mapping[str, Any]:
    if set(translation) == {"language", "translation"}:  # datasets' TranslationVariableLanguages
        return dict(zip(translation["language"], translation["translation"], strict=True))
    return translation


def _text(value: Any, where: str) -> str | None:
    if value is None or isinstance(value, str):
        return value
    raise ValueError(f"{where} has {value!r:.40} where text should be.")


def json_lines(entries: Iterable[Entry], src_lang: str, tgt_lang: str) -> Iterator[str]:
    for entry in entries:
        record = {"id": entry.id, "translation": {src_lang: entry.source, tgt_lang: entry.target}}
        yield json.dumps(record | optional_fields(entry._asdict()), ensure_ascii=False) + "\n"
