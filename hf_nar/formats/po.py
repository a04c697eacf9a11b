"""A PO file whose empty targets are filled in."""

import re
from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path

import polib

from ..text.languages import same_language
from .catalogs import catalog_languages, open_catalog, plural_form
from .po_comments import marked
from .reading import naming_errors
from .targets import Filled, Target
from .units import is_reversed

_STRINGS = r'(?:\s*+".*+\n)++'
_TARGET = rf"\s*+msgstr(?:\[(\d+)\])?{_STRINGS}"
# polib would rewrap every line of the file, so entries are patched in the text itself.
_ENTRY = re.compile(
    rf"""^(?P<comments>(?:[ \t]*\#(?!~).*\n)*+)
    (?P<keys>(?:[ \t]*+msgctxt{_STRINGS}\s*?)?[ \t]*+msgid{_STRINGS}(?:\s*+msgid_plural{_STRINGS})?)
    (?P<targets>(?:{_TARGET})++)""",
    re.MULTILINE | re.VERBOSE,
)
# The escapes of control characters that polib leaves as they are.
_CONTROL_ESCAPE = re.compile(r"\\\\|\\(a|00[1-7]|033|x0[1-8]|x1[bB])")
_PLAIN_PUNCTUATION = str.maketrans(
    dict.fromkeys("„“”", '"') | dict.fromkeys("‚‘’", "'") | {"–": "-", "—": "-", "…": "..."}
)


class PoDocument:
    """A gettext catalog to translate.

    With `existing`, the result is that earlier translation, plus the entries that it lacks.
    """

    def __init__(
        self, path: Path, src_lang: str | None, tgt_lang: str | None, existing: Path | None = None
    ) -> None:
        template = open_catalog(path) if existing else None
        with naming_errors(str(existing)) if existing else nullcontext():
            self._read(existing or path, src_lang, tgt_lang, template)
        self._choose(redoes_fuzzy=False)

    def redo_fuzzy(self) -> None:
        self._choose(redoes_fuzzy=True)

    def _read(
        self, path: Path, src_lang: str | None, tgt_lang: str | None, template: polib.POFile | None
    ) -> None:
        catalog = open_catalog(path)
        source_label, target_label = catalog_languages(catalog)
        self.src_lang, self.tgt_lang = src_lang or source_label or "en", tgt_lang or target_label
        if self.tgt_lang and is_reversed(self.src_lang, self.tgt_lang, source_label, target_label):
            raise ValueError(f"Its translations are in {self.src_lang}, not in {self.tgt_lang}.")
        if re.search("charset=CHARSET|nplurals=INTEGER", str(catalog.metadata)):
            raise ValueError(
                "It is a template, with no character set or plural rule. "
                f"Make a catalog of it first: msginit -i {path.name} -l {self.tgt_lang or 'LANG'}.UTF-8"
            )
        self._encoding = catalog.encoding
        text = path.read_bytes().decode(self._encoding)
        self._newline = "\r\n" if "\r\n" in text else "\n"
        self._bom = "\ufeff" * text.startswith("\ufeff")
        self._unended = not text.endswith("\n")
        self._text = text.removeprefix(self._bom) + self._newline * self._unended
        if template is not None:
            added = "".join(f"\n{entry}" for entry in _new_entries(template, catalog))
            self._text += added.replace("\n", self._newline)
            if self._text.encode(self._encoding, "replace").decode(self._encoding) != self._text:
                raise ValueError(f"Its character set, {self._encoding}, cannot hold the new entries.")

        decoded = polib.pofile(_CONTROL_ESCAPE.sub(_unescaped, self._text))
        entries = [entry for entry in decoded if not entry.obsolete]
        blocks = list(_ENTRY.finditer(self._text))
        if blocks and re.fullmatch(r'\s*msgid(\s*"")+\s*', blocks[0]["keys"]):
            del blocks[0]  # the header
        if len(blocks) != len(entries):
            raise ValueError("Its entries are laid out in an unusual way. Pass it through msgcat first.")
        self._entries = list(zip(blocks, entries, strict=True))
        singular = plural_form(catalog, 1)
        self._singular = singular if singular != plural_form(catalog, 5) else None

    def _choose(self, redoes_fuzzy: bool) -> None:
        self._empty = [
            (block, entry, wanted)
            for block, entry in self._entries
            if (wanted := _wanted_forms(entry, self._singular, redoes_fuzzy and entry.fuzzy))
        ]
        self.sources = [source for _, _, wanted in self._empty for source in wanted.values()]

    def filled(self, targets: Sequence[Target]) -> Filled:
        remaining = iter(targets)
        chunks, position = [self._bom], 0
        warnings = []
        for block, entry, wanted in self._empty:
            written = {}
            for form, source in wanted.items():
                given = next(remaining)
                written[form] = _checked(self._encodable(given), source, len(entry.msgstr_plural))
                added = written[form].warnings[len(given.warnings) :]
                warnings += [f"at {source[:60]!r}, {warning}" for warning in added]
            lines = [
                self._target_line(found[1], written[form].text) if form in written else found[0]
                for found in re.finditer(_TARGET, block["targets"])
                for form in [int(found[1] or 0)]
            ]
            comments = block["comments"].replace("\r\n", "\n").split("\n")[:-1]
            chunks += [
                self._text[position : block.start()],
                self._lines(marked(comments, written, is_whole=len(written) == len(lines))),
                block["keys"],
                *lines,
            ]
            position = block.end()
        text = "".join(chunks) + self._text[position:]
        return Filled(text.removesuffix(self._newline * self._unended).encode(self._encoding), warnings)

    def _target_line(self, form: str | None, text: str) -> str:
        escaped = re.sub(r"[\x00-\x1f]", lambda found: f"\\{ord(found[0]):03o}", polib.escape(text))
        return f'msgstr{f"[{form}]" if form else ""} "{escaped}"{self._newline}'

    def _lines(self, lines: list[str]) -> str:
        text = "".join(line + self._newline for line in lines)
        return text.encode(self._encoding, "backslashreplace").decode(self._encoding)

    def _encodable(self, target: Target) -> Target:
        text = target.text
        if text.encode(self._encoding, "replace").decode(self._encoding) == text:
            return target
        plain = text.translate(_PLAIN_PUNCTUATION).encode(self._encoding, "replace").decode(self._encoding)
        return target._replace(text=plain).with_warning(f"replaced characters that {self._encoding} lacks")


def _new_entries(template: polib.POFile, catalog: polib.POFile) -> Iterator[polib.POEntry]:
    known = {(entry.msgctxt, entry.msgid): entry for entry in catalog}
    forms = re.search(r"nplurals\s*=\s*(\d)", catalog.metadata.get("Plural-Forms", ""))
    theirs, ours = catalog_languages(template)[1], catalog_languages(catalog)[1]
    # The source language's own catalog, as in Lingui, repeats each source as its target.
    keeps_targets = theirs and ours and same_language(theirs, ours)
    for entry in template:
        old = known.get((entry.msgctxt, entry.msgid))
        if entry.obsolete or (old and not old.obsolete):
            continue
        if old:
            raise ValueError(f"Its obsolete entry {entry.msgid!r:.40} is in use again. Run msgmerge first.")
        if not keeps_targets:
            entry.msgstr, entry.msgstr_plural = "", {}
        if entry.msgid_plural and not any(entry.msgstr_plural.values()):
            entry.msgstr_plural = dict.fromkeys(range(int(forms[1]) if forms else 2), "")
        yield entry


def _unescaped(found: re.Match[str]) -> str:
    escape = found[1]
    if escape is None:  # an escaped backslash, matched so that what follows it is not taken for an escape
        return found[0]
    return "\a" if escape == "a" else chr(int(escape[1:], 16 if escape[0] == "x" else 8))


def _wanted_forms(entry: polib.POEntry, singular: int | None, is_stale: bool) -> dict[int, str]:
    """The source of each target that is still to be written."""
    if not entry.msgid_plural:
        return {0: entry.msgid} if entry.msgid.strip() and (is_stale or not entry.msgstr) else {}
    return {
        form: entry.msgid if form == singular else entry.msgid_plural
        for form, text in entry.msgstr_plural.items()
        if is_stale or not text
    }


def _checked(target: Target, source: str, form_count: int) -> Target:
    """Warn of an exact match that must not go into use unseen."""
    if target.needs_review:
        return target
    if form_count > 2:
        return target.with_warning("the memory does not say which plural form this is")
    if any(has(source, "\n") != has(target.text, "\n") for has in (str.startswith, str.endswith)):
        return target.with_warning("it differs from the msgid in a first or last line break")
    return target
