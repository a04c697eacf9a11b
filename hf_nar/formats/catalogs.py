"""gettext catalogs, PO and MO: opening one, and reading it as a memory."""

import codecs
import logging
import re
import struct
from collections.abc import Iterator
from pathlib import Path

import polib

from ..text.languages import is_language, same_language
from ..text.markup import find_markup
from .po_plurals import PluralForms
from .po_syntax import Field, PoEntry, parse_entries
from .reading import decoded, read_bytes
from .units import Unit, is_reversed

logger = logging.getLogger(__name__)

_CHARSET = re.compile(rb'^(?:msgstr)?[ \t]*+"[^\n]{0,2000}?\bcharset=([\w:.-]+)', re.MULTILINE)


class Catalog:
    """A catalog's entries and the fields of its header. A PO file also has its `text`."""

    def __init__(self, path: Path) -> None:
        self._path, data = path, read_bytes(path)
        self.text, self.encoding, self.mark = "", "utf-8", b""
        if path.name.lower().removesuffix(".gz").endswith(".mo"):
            self.take(_compiled_entries(data))
            return
        self.mark = codecs.BOM_UTF8 * data.startswith(codecs.BOM_UTF8)
        self.encoding = _encoding(data)
        self.text = decoded(data.removeprefix(self.mark), self.encoding)
        if "\n" not in self.text:
            self.text = self.text.replace("\r", "\n")
        self.take(parse_entries(self.text, self.encoding))

    def take(self, entries: list[PoEntry]) -> None:
        self.header = next((entry for entry in entries if entry.is_header), None)
        self.entries = [entry for entry in entries if not entry.is_header]
        lines = self.header.targets[0].text.split("\n") if self.header else []
        self.fields = {name.strip(): value.strip() for name, _, value in (x.partition(":") for x in lines)}

    @property
    def languages(self) -> tuple[str | None, str | None]:
        """Its source and target languages, as far as it shows them.

        Old catalogs lack a Language field, but have "Language-Team: German <address>" or are called de.po.
        """
        path = self._path
        by_place = path.parent.parent.name if path.parent.name == "LC_MESSAGES" else path.stem
        labels = [self.fields.get(name, "") for name in ("Language", "Language-Team")]
        labels += re.findall(r"^[a-z]{2}(?:_[A-Z]{2})?(?:@[a-z]+)?$", by_place.rpartition(".")[2])
        names = (re.sub(r"<.*|\S+@\S+\.\S+", "", label).strip() for label in labels)
        return self.fields.get("X-Source-Language"), next(filter(is_language, names), None)


def read_catalog(path: Path, src_lang: str, tgt_lang: str) -> Iterator[Unit]:
    catalog = Catalog(path)
    source_label, target_label = catalog.languages
    if not source_label and not any(same_language("en", language) for language in (src_lang, tgt_lang)):
        logger.warning("%s does not name its source language. Reading its msgids as %s.", path, src_lang)
    is_backwards = is_reversed(src_lang, tgt_lang, source_label, target_label)
    forms = PluralForms(catalog.fields.get("Plural-Forms", ""), src_lang if is_backwards else tgt_lang)
    for entry in catalog.entries:
        if entry.is_obsolete:
            continue
        is_whole = all(target.text.strip() for target in entry.targets)
        fault = "the fuzzy flag" * entry.is_fuzzy if is_whole else "no target"
        for form, target in enumerate(entry.targets):
            source, plural = _source_of(entry, form, forms)
            if is_backwards and plural:
                plural = "one" if form < len(forms.counts) and forms.is_singular(form) else "other"
            source, text = (target.text, source) if is_backwards else (source, target.text)
            yield Unit(
                None, source, text, "", fault, entry.context or "", plural, entry.is_fuzzy and is_whole
            )


def _source_of(entry: PoEntry, form: int, forms: PluralForms) -> tuple[str, str]:
    """What a target translates, and its plural category."""
    if entry.msgid_plural is None:
        return entry.msgid, ""
    if form >= len(forms.counts):  # the header has no rule, or a wrong one
        return entry.msgid_plural, f"msgstr[{form}]"
    source = forms.source(form, entry.msgid, entry.msgid_plural)
    is_spelt_out = len(find_markup(entry.targets[form].text)) < len(find_markup(source))
    return entry.msgid if is_spelt_out and forms.is_singular(form) else source, forms.categories[form]


def _encoding(data: bytes) -> str:
    found = _CHARSET.search(data)
    if not found or found[1] == b"CHARSET":
        return "utf-8"
    try:
        "".encode(name := found[1].decode())
    except LookupError as error:
        raise ValueError(f"Its header names an unknown character set, {name}.") from error
    return name


def _compiled_entries(data: bytes) -> list[PoEntry]:
    try:
        catalog = polib.mofile(data)
    except UnicodeDecodeError as error:
        raise ValueError(f"Its text is not {error.encoding}, which its header gives or implies.") from error
    except (OSError, struct.error) as error:
        raise ValueError(f"It is not a valid gettext catalog: {error}") from error
    return [
        PoEntry(
            entry.msgctxt,
            entry.msgid,
            entry.msgid_plural or None,
            [Field("msgstr", text, 0, 0) for text in entry.msgstr_plural.values() or [entry.msgstr]],
        )
        for entry in (catalog.metadata_as_entry(), *catalog)
    ]
