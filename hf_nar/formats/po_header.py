"""What a template's header needs to become a catalog's, as under msginit."""

import re

from .catalogs import Catalog
from .language_tags import language_tag
from .po_plurals import DEFAULT_RULE, counts_by_form, usual_rule

_SCRIPT_MODIFIERS = {"Latn": "@latin", "Cyrl": "@cyrillic"}
_CHINESE = {"zh-Hans": "zh-CN", "zh-Hant": "zh-TW"}


def plural_rule(catalog: Catalog, language: str | None) -> str:
    """The catalog's own rule, or else its language's unless translations show that it follows another."""
    if counts_by_form(own := catalog.fields.get("Plural-Forms", "")):
        return own
    rule = usual_rule(language)
    sizes = {
        len(entry.targets)
        for entry in catalog.entries
        if entry.msgid_plural is not None and not entry.is_obsolete and entry.targets[-1].text
    }
    return rule if sizes <= {len(counts_by_form(rule))} else DEFAULT_RULE


def missing_fields(catalog: Catalog, language: str | None, rule: str) -> dict[str, str]:
    """The fields that gettext needs, and that the header lacks or has left open."""
    fields = catalog.fields
    missing: dict[str, str] = {}
    if not re.search(r"charset=(?!CHARSET)", fields.get("Content-Type", "")):
        missing |= {
            "MIME-Version": "1.0",
            "Content-Type": "text/plain; charset=UTF-8",
            "Content-Transfer-Encoding": "8bit",
        }
    has_plurals = any(entry.msgid_plural is not None for entry in catalog.entries)
    if fields.get("Plural-Forms") != rule and (has_plurals or "Plural-Forms" in fields):
        missing["Plural-Forms"] = rule
    if language and not fields.get("Language") and (missing or "Language" in fields):
        missing = {"Language": _posix_name(language)} | missing
    return missing


def _posix_name(language: str) -> str:
    tag = language_tag(language)
    subtags = _CHINESE.get(tag, tag).split("-")
    modifier = "".join(_SCRIPT_MODIFIERS.get(subtag, "") for subtag in subtags)
    return "_".join(subtag for subtag in subtags if not subtag.istitle()) + modifier
