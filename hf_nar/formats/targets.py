"""What a document offers, and what it is told about each translation that it is filled with."""

from collections.abc import Sequence
from typing import NamedTuple, Protocol, runtime_checkable

from ..text.usage import PLAIN, Usage


class Target(NamedTuple):
    """A translation to write into a document, with its match and its warnings."""

    text: str
    # In percent: 100 for an exact match, less for the near match that steered it, None for the model alone.
    match: int | None = None
    warnings: tuple[str, ...] = ()  # each says what a reviewer should look at
    plural: str = ""  # the form that it is known to be

    @property
    def is_exact(self) -> bool:
        return self.match == 100

    @property
    def needs_review(self) -> bool:
        return not self.is_exact or bool(self.warnings)

    def with_warning(self, warning: str) -> "Target":
        return self._replace(warnings=(*self.warnings, warning))


class Filled(NamedTuple):
    """A translated file."""

    data: bytes
    warnings: Sequence[str] = ()  # its own, such as a message that was left untranslated


class Document(Protocol):
    """A file to translate."""

    sources: list[str]  # the segments that need a translation

    @property
    def src_lang(self) -> str | None: ...

    @property
    def tgt_lang(self) -> str | None: ...

    def filled(self, targets: Sequence[Target]) -> Filled:
        """The translated file, given a target for each source."""


@runtime_checkable
class HasUsages(Protocol):
    """A document that knows the contexts, plural forms or width limits of its sources."""

    usages: list[Usage]  # one for each source


def usages_of(document: Document) -> list[Usage]:
    return document.usages if isinstance(document, HasUsages) else [PLAIN] * len(document.sources)


@runtime_checkable
class HasFuzzy(Protocol):
    """A document that may hold translations which are out of date."""

    def redo_fuzzy(self) -> None:
        """Count the sources of the outdated translations among those to translate."""
