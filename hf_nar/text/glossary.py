"""The terms of a glossary."""

from typing import NamedTuple


class Term(NamedTuple):
    """A source term, and what it must and must not become. One that stays untranslated is its own target."""

    source: str
    targets: tuple[str, ...]  # the preferred one first, then its synonyms; none if it only forbids
    forbidden: tuple[str, ...] = ()
