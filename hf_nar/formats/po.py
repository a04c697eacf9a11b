"""A PO file whose empty targets are filled in."""

from collections.abc import Iterator, Sequence
from contextlib import nullcontext
from pathlib import Path

from ..text.languages import same_language
from ..text.messages.plurals import find_counter
from ..text.usage import Usage
from .catalogs import Catalog
from .po_comments import marked, without_fuzzy
from .po_header import missing_fields, plural_rule
from .po_plurals import PluralForms
from .po_syntax import PoEntry, parse_entries, quoted
from .reading import naming_errors
from .saved import Replacement
from .targets import Filled, Target
from .units import is_reversed

_PLAIN_PUNCTUATION = str.maketrans(
    dict.fromkeys("„“”", '"') | dict.fromkeys("‚‘’", "'") | {"–": "-", "—": "-", "…": "..."}
)


class PoDocument:
    """A gettext catalog or template to translate. Entries are patched in its text, so all else stays.

    With `existing`, the result is that earlier translation, plus the entries that it lacks.
    """

    def __init__(
        self, path: Path, src_lang: str | None, tgt_lang: str | None, existing: Path | None = None
    ) -> None:
        template = Catalog(path) if existing else None
        with naming_errors(str(existing)) if existing else nullcontext():
            self._read(existing or path, src_lang, tgt_lang, template)
        self._choose(redoes_fuzzy=False)

    def redo_fuzzy(self) -> None:
        self._choose(redoes_fuzzy=True)

    def _read(self, path: Path, src_lang: str | None, tgt_lang: str | None, template: Catalog | None) -> None:
        self._catalog = catalog = Catalog(path)
        source_label, target_label = catalog.languages
        self.src_lang, self.tgt_lang = src_lang or source_label or "en", tgt_lang or target_label
        if self.tgt_lang and is_reversed(self.src_lang, self.tgt_lang, source_label, target_label):
            raise ValueError(f"Its translations are in {self.src_lang}, not in {self.tgt_lang}.")
        self._encoding, self._newline = catalog.encoding, "\r\n" if "\r\n" in catalog.text else "\n"
        if template and (added := "".join(f"\n{entry}\n" for entry in _new_entries(template, catalog))):
            if not self._can_hold(added):
                raise ValueError(f"Its character set, {self._encoding}, cannot hold the new entries.")
            added = "\n" * (not catalog.text.endswith("\n")) + added.replace("\r\n", "\n")
            catalog.text += added.replace("\n", self._newline)
            catalog.take(parse_entries(catalog.text, self._encoding))
        self._forms = PluralForms(plural_rule(catalog, self.tgt_lang), self.tgt_lang)

    def _choose(self, redoes_fuzzy: bool) -> None:
        self._empty = [
            (entry, wanted)
            for entry in self._catalog.entries
            if not entry.is_obsolete and (wanted := self._wanted(entry, redoes_fuzzy and entry.is_fuzzy))
        ]
        self.sources = [source for _, wanted in self._empty for source in wanted.values()]
        self.usages = [
            Usage(entry.context or "", self._forms.categories[form], counter=find_counter(source))
            if entry.msgid_plural is not None
            else Usage(entry.context or "")
            for entry, wanted in self._empty
            for form, source in wanted.items()
        ]

    def _sources_of(self, entry: PoEntry) -> list[str]:
        if entry.msgid_plural is None:
            return [entry.msgid]
        forms = range(len(self._forms.counts))
        return [self._forms.source(form, entry.msgid, entry.msgid_plural) for form in forms]

    def _wanted(self, entry: PoEntry, is_stale: bool) -> dict[int, str]:
        """The source of each target that is still to be written."""
        done = {form for form, target in enumerate(entry.targets) if target.text and not is_stale}
        if len(done) == len(entry.targets):
            return {}
        sources = enumerate(self._sources_of(entry))
        return {form: source for form, source in sources if form not in done and entry.msgid.strip()}

    def filled(self, targets: Sequence[Target]) -> Filled:
        remaining = iter(targets)
        edits, warnings = self._header_edits() if self._empty else [], []
        for entry, wanted in self._empty:
            written = {}
            for form, source in wanted.items():
                given = next(remaining)
                written[form] = self._checked(self._encodable(given), entry, form)
                added = written[form].warnings[len(given.warnings) :]
                warnings += [f"at {source[:60]!r}, {warning}" for warning in added]
            lines = self._target_lines(entry, written)
            comments = marked(self._comments(entry), written, is_whole=len(written) == len(lines))
            edits += self._edits(entry, comments, lines)
        chunks, position = [], 0
        for start, end, text in sorted(edits, key=lambda edit: edit[:2]):
            chunks += [self._catalog.text[position:start], text]
            position = end
        data = ("".join(chunks) + self._catalog.text[position:]).encode(self._encoding, "backslashreplace")
        return Filled(self._catalog.mark + data, warnings)

    def _header_edits(self) -> list[Replacement]:
        header, missing = self._catalog.header, missing_fields(self._catalog, self.tgt_lang, self._forms.rule)
        if not missing:
            return []
        fields = self._catalog.fields | missing
        lines = ['msgstr ""', *(quoted(f"{name}: {value}\n") for name, value in fields.items() if name)]
        if header is None:
            return [Replacement(0, 0, self._newline.join(['msgid ""', *lines, "", ""]))]
        return self._edits(header, without_fuzzy(self._comments(header)), lines)

    def _comments(self, entry: PoEntry) -> list[str]:
        return self._catalog.text[entry.comments_start : entry.start].replace("\r\n", "\n").split("\n")[:-1]

    def _edits(self, entry: PoEntry, comments: list[str], target_lines: list[str]) -> list[Replacement]:
        return [
            Replacement(entry.comments_start, entry.start, self._newline.join([*comments, ""])),
            Replacement(entry.targets[0].start, entry.targets[-1].end, self._newline.join(target_lines)),
        ]

    def _target_lines(self, entry: PoEntry, written: dict[int, Target]) -> list[str]:
        """The targets that are kept or written. A template's second form goes if the language has none."""
        is_stale = entry.is_fuzzy and len(written) == len(self._forms.counts)
        lines = {
            form: self._catalog.text[target.start : target.end]
            for form, target in enumerate(entry.targets)
            if target.text and not is_stale
        }
        for form, target in written.items():
            lines[form] = f"msgstr{'' if entry.msgid_plural is None else [form]} {quoted(target.text)}"
        return [lines.get(form, f'msgstr[{form}] ""') for form in range(max(lines) + 1)]

    def _can_hold(self, text: str) -> bool:
        return text.encode(self._encoding, "replace").decode(self._encoding) == text

    def _encodable(self, target: Target) -> Target:
        if self._can_hold(target.text):
            return target
        plain = target.text.translate(_PLAIN_PUNCTUATION).encode(self._encoding, "replace")
        warning = f"replaced characters that {self._encoding} lacks"
        return target._replace(text=plain.decode(self._encoding)).with_warning(warning)

    def _checked(self, target: Target, entry: PoEntry, form: int) -> Target:
        """Warn of an exact match that must not go into use unseen."""
        if target.needs_review:
            return target
        sources = self._sources_of(entry)
        is_other_form = entry.msgid_plural is not None and target.plural != self._forms.categories[form]
        if is_other_form and (target.plural or sources.count(sources[form]) > 1):
            return target.with_warning("the memory does not say that this is the right plural form")
        if any(has(entry.msgid, "\n") != has(target.text, "\n") for has in (str.startswith, str.endswith)):
            return target.with_warning("it differs from the msgid in a first or last line break")
        return target


def _new_entries(template: Catalog, catalog: Catalog) -> Iterator[str]:
    """The text of each entry that only the template has."""
    known = {(entry.context, entry.msgid) for entry in catalog.entries if not entry.is_obsolete}
    obsolete = {(entry.context, entry.msgid) for entry in catalog.entries} - known
    theirs, ours = template.languages[1], catalog.languages[1]
    # The source language's own catalog, as in Lingui, repeats each source as its target.
    keeps_targets = theirs and ours and same_language(theirs, ours)
    for entry in template.entries:
        if entry.is_obsolete or (entry.context, entry.msgid) in known:
            continue
        if (entry.context, entry.msgid) in obsolete:
            raise ValueError(f"Its obsolete entry {entry.msgid!r:.40} is in use again. Run msgmerge first.")
        first, last = entry.targets[0], entry.targets[-1]
        targets = template.text[first.start : last.end] if keeps_targets else f'{first.keyword} ""'
        yield template.text[entry.comments_start : first.start] + targets
