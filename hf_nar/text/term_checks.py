"""How a translation stands with the terms of its source."""

import re
from collections import Counter
from collections.abc import Collection, Sequence
from typing import NamedTuple

from .flags import Flag, Kind
from .glossary import Term
from .terms import Glossary

_CAPITALS = re.compile(r"\b[A-Z]{2,}(?: [A-Z]{2,})+\b")


class TermUse(NamedTuple):
    """A term of a source, and whether the translation has it."""

    source: str
    target: str
    is_placed: bool


class Faults(NamedTuple):
    """What a translation does wrong by a glossary."""

    missing: list[Term]
    forbidden: list[tuple[Term, str]]
    fewer: list[Term]  # than the source has, which a pronoun may explain
    doubled: list[Term]

    @property
    def unmet(self) -> list[Term]:
        return list(dict.fromkeys([*self.missing, *(term for term, _ in self.forbidden), *self.fewer]))

    @property
    def size(self) -> tuple[int, int]:
        return len(self.missing) + len(self.forbidden), len(self.fewer)


class SourceTerms:
    """The terms of one source."""

    def __init__(self, glossary: Glossary, source: str, tag_names: Collection[str] = ()) -> None:
        self.glossary, self.source = glossary, source
        self.sightings = glossary.find(source, tag_names)
        self._counts = Counter(one.term for one in self.sightings)
        # What one term forbids, another of the same source may require.
        self.targets = [target for term in self._counts for target in term.targets]

    def faults(self, translation: str) -> Faults:
        faults = Faults([], [], [], [])
        for term, wanted in self._counts.items():
            wrong = self.glossary.forbidden_in(term, self.targets, translation)
            faults.forbidden.extend((term, one) for one in dict.fromkeys(wrong))
            count = len(self.glossary.places(term.targets, translation))
            if count < wanted:
                count = min(wanted, count + sum(one in translation for one in self._commands(term)))
            if term.targets and count != wanted:
                (faults.doubled if count > wanted else faults.fewer if count else faults.missing).append(term)
        return faults

    def uses(self, faults: Faults) -> list[TermUse]:
        return [
            TermUse(one.source, one.targets[0], one not in faults.missing)
            for one in self._counts
            if one.targets
        ]

    def _commands(self, term: Term) -> list[str]:
        """The runs of capitals that have a term, such as ALTER TABLE. One that is copied is no prose."""
        runs = [] if self.source.isupper() else _CAPITALS.finditer(self.source)
        return [
            run[0]
            for run in runs
            for one, start, end in self.sightings
            if one == term and run.start() <= start and end <= run.end() and end - start < len(run[0])
        ]


def term_flags(faults: Faults, subject: str) -> list[Flag]:
    return [
        *(
            Flag(Kind.MISSING_TERM, f"{subject} lacks {_listed(term.targets)}, the term for {term.source!r}")
            for term in faults.missing
        ),
        *(
            Flag(Kind.FORBIDDEN_TERM, f"{subject} has {wrong!r}, which is forbidden for {term.source!r}")
            for term, wrong in faults.forbidden
        ),
    ]


def _listed(targets: Sequence[str]) -> str:
    return " or ".join(map(repr, targets))
