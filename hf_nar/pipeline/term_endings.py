"""Giving a term the ending that it lost on its way into a translation."""

from ..text.glossary import Term
from ..text.term_checks import SourceTerms
from ..text.words import TERM_WORD


def endings_of(found: SourceTerms, term: Term, translation: str) -> list[str]:
    """The translation with each ending, if the source inflects a term and the translation does not."""
    glossary, source = found.glossary, found.source
    written = [source[start:end] for one, start, end in found.sightings if one == term]
    places = glossary.places(term.targets, translation)
    if len(written) != 1 or len(places) != 1 or _is_bare(written[0], term):
        return []
    ((start, end),) = places
    word = TERM_WORD.findall(translation[start:end])[-1]
    bare = [last for one in term.targets if word.casefold().endswith((last := one.split()[-1]).casefold())]
    if not bare or translation[end : end + 1] == "-":
        return []
    endings = glossary.target_words.endings(bare[0], letters=translation + source)
    return [translation[:end] + ending + translation[end:] for ending in endings]


def has_false_ending(found: SourceTerms, translation: str) -> bool:
    """Whether a term kept the last letter of its source, as "Ebenes" does for "layers"."""
    is_known, written = found.glossary.target_words.is_known, set(TERM_WORD.findall(translation))
    forms = (
        (target.split()[-1], found.source[end - 1].lower())
        for term, _, end in found.sightings
        for target in term.targets[:1]
    )
    return any(
        word + letter in written and is_known(word) and not is_known(word + letter) for word, letter in forms
    )


def _is_bare(written: str, term: Term) -> bool:
    return TERM_WORD.findall(written.casefold()) == TERM_WORD.findall(term.source.casefold())
