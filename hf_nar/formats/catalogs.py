"""gettext catalogs, PO and MO: opening one, and reading it as a memory."""

import gettext
import logging
import re
import struct
from collections.abc import Iterator
from pathlib import Path

import polib

from ..text.languages import is_language, same_language
from .units import Unit, is_reversed

logger = logging.getLogger(__name__)


def read_catalog(path: Path, src_lang: str, tgt_lang: str) -> Iterator[Unit]:
    catalog = open_catalog(path)
    source_label, target_label = catalog_languages(catalog)
    if not source_label and not any(same_language("en", language) for language in (src_lang, tgt_lang)):
        logger.warning("%s does not name its source language. Reading its msgids as %s.", path, src_lang)
    step = -1 if is_reversed(src_lang, tgt_lang, source_label, target_label) else 1
    singular, plural = plural_form(catalog, 1), plural_form(catalog, 5)
    for entry in catalog:
        if entry.obsolete:
            continue
        forms = entry.msgstr_plural
        pairs = [(entry.msgid, entry.msgstr)]
        if entry.msgid_plural:
            pairs = [(entry.msgid, forms.get(singular)), (entry.msgid_plural, forms.get(plural))]
        fault = "the fuzzy flag" if "fuzzy" in getattr(entry, "flags", []) else ""
        if not fault and not all(form.strip() for form in forms.values()):
            fault = "no target"
        for pair in pairs:
            source, target = pair[::step]
            yield Unit(None, source, target, fault=fault)


def open_catalog(path: Path) -> polib.POFile:
    if path.suffix.lower() == ".gz":
        raise ValueError("A gettext catalog cannot be read while it is gzipped. Unpack it first.")
    try:
        return polib.mofile(str(path)) if path.suffix.lower() == ".mo" else polib.pofile(str(path))
    except UnicodeDecodeError as error:
        raise ValueError(f"Its text is not {error.encoding}, which its header gives or implies.") from error
    except (OSError, struct.error) as error:
        raise ValueError(f"It is not a valid gettext catalog: {error}") from error


def catalog_languages(catalog: polib.POFile) -> tuple[str | None, str | None]:
    """A catalog's source and target languages, as far as it shows them.

    Old catalogs lack a Language field, but have "Language-Team: German <address>" or are called de.po.
    """
    path = Path(catalog.fpath)
    by_place = path.parent.parent.name if path.parent.name == "LC_MESSAGES" else path.stem.rpartition(".")[2]
    labels = [catalog.metadata.get(name, "") for name in ("Language", "Language-Team")]
    labels += re.findall(r"^[a-z]{2}(?:_[A-Z]{2})?(?:@[a-z]+)?$", by_place)
    target = next(
        filter(is_language, (re.sub(r"<.*|\S+@\S+\.\S+", "", label).strip() for label in labels)), None
    )
    return catalog.metadata.get("X-Source-Language"), target


def plural_form(catalog: polib.POFile, count: int) -> int:
    """Which plural form goes with `count`."""
    rule = re.search(r"\bplural\s*=\s*([^;]+)", catalog.metadata.get("Plural-Forms", ""))
    try:
        return gettext.c2py(rule[1] if rule else "n != 1")(count)
    except (ValueError, ZeroDivisionError):  # a template has "plural=EXPRESSION"
        return int(count != 1)
