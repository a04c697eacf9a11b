"""The table of file formats: which module reads each as a memory, and which opens it as a document."""

from collections.abc import Callable, Iterable
from importlib import import_module
from operator import attrgetter
from pathlib import Path
from typing import Any, NamedTuple

from .targets import Document
from .units import Unit


class Format(NamedTuple):
    """A kind of file. Both functions take its path, and the source and target languages."""

    name: str
    suffixes: tuple[str, ...]  # in lower case
    read_memory: Callable[[Path, str, str], Iterable[Unit]] | None = None
    open_document: Callable[[Path, str | None, str | None], Document] | None = None
    is_bilingual: bool = False  # it keeps its sources beside the translations, so it can be filled in place
    is_keyed: bool = False  # it holds one language, and a memory is a pair of such files
    is_optional: bool = False  # without the file, a program uses the source language's
    # Like open_document, with a last argument: an earlier translation, to which only new entries are added.
    open_update: Callable[[Path, str | None, str | None, Path], Document] | None = None


def _deferred(module: str, name: str) -> Callable[..., Any]:
    """A function or class of this package, whose module and parser are imported at the first call."""
    return lambda *arguments: attrgetter(name)(import_module(f".{module}", __package__))(*arguments)


def _keyed(name: str, suffixes: tuple[str, ...], module: str, class_name: str) -> Format:
    reader, opener = (
        _deferred(f"keyed.{module}", member) for member in (f"{class_name}.read_memory", class_name)
    )
    return Format(name, suffixes, reader, opener, is_keyed=True, open_update=opener)


TEXT = Format("text", (".txt",), open_document=_deferred("plain", "open_text"))
FORMATS = [
    Format("tmx", (".tmx",), _deferred("tmx", "read_tmx")),
    Format(
        "xliff",
        (".xlf", ".xliff", ".sdlxliff", ".mqxliff"),
        _deferred("xliff", "read_xliff"),
        _deferred("xliff", "XliffDocument"),
        is_bilingual=True,
        open_update=_deferred("xliff", "XliffDocument"),
    ),
    Format(
        "po",
        (".po", ".pot"),
        _deferred("catalogs", "read_catalog"),
        _deferred("po", "PoDocument"),
        is_bilingual=True,
        open_update=_deferred("po", "PoDocument"),
    ),
    Format("mo", (".mo",), _deferred("catalogs", "read_catalog")),
    Format("csv", (".csv",), _deferred("tables", "read_csv")),
    Format("tsv", (".tsv", ".tab", ".txt"), _deferred("tables", "read_tsv")),
    Format("jsonl", (".jsonl", ".ndjson", ".json"), _deferred("records", "read_json_lines")),
    _keyed("json", (".json",), "json", "JsonDocument"),
    _keyed("arb", (".arb",), "json", "ArbDocument"),
    _keyed("yaml", (".yml", ".yaml"), "yaml", "YamlDocument"),
    _keyed("android", (".xml",), "android", "AndroidDocument")._replace(is_optional=True),
    _keyed("strings", (".strings",), "apple", "StringsDocument"),
    _keyed("properties", (".properties",), "properties", "PropertiesDocument"),
    _keyed("fluent", (".ftl",), "fluent", "FluentDocument"),
    Format("parquet", (".parquet",), _deferred("records", "read_parquet")),
    Format("markdown", (".md", ".markdown"), open_document=_deferred("prose.markdown", "MarkdownDocument")),
    Format("html", (".html", ".htm", ".xhtml"), open_document=_deferred("prose.html", "HtmlDocument")),
    Format("srt", (".srt",), open_document=_deferred("prose.srt", "SrtDocument")),
    Format("vtt", (".vtt",), open_document=_deferred("prose.vtt", "VttDocument")),
    Format("docx", (".docx",), open_document=_deferred("prose.docx", "DocxDocument")),
    TEXT,
]


def formats_of(suffix: str) -> list[Format]:
    """The formats that share a suffix, as tables and plain text share .txt."""
    return [row for row in FORMATS if suffix.lower() in row.suffixes]
