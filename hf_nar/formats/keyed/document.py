"""What keyed formats share: translating a file, updating its translation, and reading both as a memory."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import islice
from pathlib import Path

from ...text.languages import same_language
from ...text.markup import find_markup
from ...text.messages.message import Message, Segment, guess_warning
from ...text.messages.plurals import Plurals
from ...text.usage import Usage
from ..language_tags import language_tag
from ..locales import find_locale_pair
from ..reading import naming_errors
from ..saved import Replacement, SavedText, read_saved
from ..targets import Filled, Target
from ..units import Unit
from .forms import Adaptation
from .merging import Merge
from .trees import Key, Tree, Value


class KeyedDocument(ABC):
    """A file whose values are replaced in its own text, so that all else stays as it is.

    With `existing`, the result is that earlier translation, plus the entries that it lacks.
    """

    keeps_zero = False  # a "zero" form is used for a count of 0 in every language
    exempt_names: tuple[str, ...] = ()  # how the names of files that are not to be translated start

    def __init__(
        self, path: Path, src_lang: str | None, tgt_lang: str | None, existing: Path | None = None
    ) -> None:
        self._saved = self.read(path)
        self._warnings: list[str] = []
        self._tree = self._parse_in(self._saved.text, src_lang)
        self.src_lang, self.tgt_lang = src_lang or (self._tree.label and self._tree.label.language), tgt_lang
        adaptation = self._adapt()
        new_keys = None
        if existing:
            with naming_errors(str(existing)):
                new_keys = self._merge_into(self.read(existing))
        if path.name.startswith(self.exempt_names):
            new_keys = set()
        self._messages = list(
            _read_messages(self._tree, Plurals(tgt_lang), adaptation, self._warnings, new_keys)
        )
        self._segments = [(key, one) for key, _, whole in self._messages for one in _segments(whole)]
        self.sources = [segment.text for _, segment in self._segments]
        self.usages = [segment.usage(_name(key)) for key, segment in self._segments]

    @classmethod
    @abstractmethod
    def parse(cls, text: str) -> Tree:
        """The entries of a file of this format."""

    @classmethod
    def read(cls, path: Path) -> SavedText:
        return read_saved(path.read_bytes())

    @classmethod
    def declarations(cls, merged: str, source: str) -> list[Replacement]:
        """What an updated file must declare for its entries from `source`."""
        return []

    @classmethod
    def read_memory(cls, path: Path, src_lang: str, tgt_lang: str) -> Iterator[Unit]:
        """Pair the messages of this file with those of its counterpart in the other language, by key."""
        pair = find_locale_pair(path, src_lang, tgt_lang)
        if pair is None:
            raise ValueError(
                "It holds one language, and its counterpart was not found. The two paths must differ only "
                f"in the language, as {src_lang}{path.suffix} and {tgt_lang}{path.suffix} do."
            )
        unread: list[str] = []
        as_written, as_needed = cls._read_segments(pair[0], src_lang, unread, (None, tgt_lang))
        (targets,) = cls._read_segments(pair[1], tgt_lang, [], (None,))  # the unread count as missing
        yield from [Unit(fault="invalid syntax")] * len(set(unread))
        for key, (usage, source) in (as_written | as_needed).items():
            if key not in targets:
                if key in as_written and key in as_needed:
                    yield Unit(usage.context, source.text)
                continue
            target = targets[key][1]
            if key in as_written and len(find_markup(target.text)) < len(find_markup(source.text)):
                source = as_written[key][1]  # the translator has spelt the number out too
            fault = "" if source.stand_ins == target.stand_ins else "other codes"
            yield Unit(usage.context, source.text, target.text, "", fault, usage.context, usage.plural)

    def filled(self, targets: Sequence[Target]) -> Filled:
        translations = (target.text for target in targets)
        edits, warnings = [], list(self._warnings)
        if warning := guess_warning((one for _, one in self._segments), (one.plural for one in targets)):
            warnings.append(warning)
        for key, value, whole in self._messages:
            sources = [segment.text for segment in _segments(whole)]
            own = list(islice(translations, len(sources)))
            if own != sources or whole.message.has_choices or whole.plural:
                written = whole.message.written(iter(own), partial(_warn_left, warnings, key))
                edits.append(Replacement(value.start, value.end, value.quote(written)))
        return Filled(self._saved.edited(edits).encoded(), warnings)

    def _adapt(self) -> Adaptation:
        """Put in the target language and its plural categories."""
        adaptation = Adaptation(self._saved.text, self._tree.root, Plurals(self.tgt_lang), self.keeps_zero)
        edits, label = list(adaptation.edits), self._tree.label
        if label and self.tgt_lang:
            edits.append(Replacement(label.start, label.end, label.quote(language_tag(self.tgt_lang))))
        if edits:
            self._saved = self._saved.edited(edits)
            self._tree = self.parse(self._saved.text)
        return adaptation

    def _merge_into(self, existing: SavedText) -> set[Key] | None:
        """Go on with the text of `existing`. Gives the keys to translate, or None for all."""
        if not existing.text.strip():
            return None
        tree = self._parse_in(existing.text, self.tgt_lang)
        if not tree.root.children and (tree.room is None or self._tree.root.separator):
            return None
        merge = Merge(self._saved.text, self._tree.root, existing.text, tree)
        merged = existing.edited(merge.edits)
        self._saved = merged.edited(self.declarations(merged.text, self._saved.text))
        self._tree = self.parse(self._saved.text)
        if lost := merge.new_keys - {key for key, _ in self._tree.root.walk()}:
            raise ValueError(f"Cannot add {_name(min(lost))} to it: it is laid out unlike its source.")
        for key in merge.mismatches:
            self._warnings.append(f"kept {_name(key)}, although its source has other parts now")
        return merge.new_keys

    @classmethod
    def _parse_in(cls, text: str, language: str | None) -> Tree:
        tree = cls.parse(text)
        if tree.label and language and not same_language(language, tree.label.language):
            raise ValueError(f"It names its language as '{tree.label.language}', not '{language}'.")
        return tree

    @classmethod
    def _read_segments(
        cls, path: Path, language: str, unread: list[str], plural_languages: Sequence[str | None]
    ) -> Iterator[dict[object, tuple[Usage, Message]]]:
        """A file's segments, with the plural forms of each of some languages. None stands for its own."""
        with naming_errors(path.name):
            saved = cls.read(path)
            own = cls._parse_in(saved.text, language)
        # The items of two lists are counterparts only if the lists are equally long.
        lengths = {
            key: len(node.children) for key, node in [((), own.root), *own.root.walk()] if node.is_list
        }
        for plurals in map(Plurals, plural_languages):
            adaptation = Adaptation(saved.text, own.root, plurals, cls.keeps_zero)
            tree = cls.parse(saved.edited(adaptation.edits).text) if adaptation.edits else own
            yield {
                (key, *sorted(segment.path), *(lengths.get(key[:end]) for end in range(len(key)))): (
                    segment.usage(_name(key)),
                    segment.message,
                )
                for key, _, whole in _read_messages(tree, plurals, adaptation, unread)
                for segment in _segments(whole)
            }


def _read_messages(
    tree: Tree, plurals: Plurals, adaptation: Adaptation, warnings: list[str], keys: set[Key] | None = None
) -> Iterator[tuple[Key, Value, Segment]]:
    for key, node in tree.root.walk():
        is_record_id = len(key) > 1 and key[-1] in ("id", "key") and key[-2].isdecimal()
        if node.value and not is_record_id and (keys is None or key in keys):
            try:
                yield key, node.value, adaptation.place(key, node.form, Message(node.value.read(), plurals))
            except ValueError as error:
                _warn_left(warnings, key, str(error))


def _segments(whole: Segment) -> Iterator[Segment]:
    return whole.message.segments(whole)


def _name(key: Key) -> str:
    return ".".join(filter(None, key))


def _warn_left(warnings: list[str], key: Key, cause: str) -> None:
    warnings.append(f"left {_name(key)} untranslated: {cause.removesuffix('.')}")
