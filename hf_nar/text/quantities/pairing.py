"""All kinds of quantity in a source and its translation."""

from ..markup import replace_spans
from .amounts import pair_amounts
from .currencies import pair_currencies
from .dates import pair_dates
from .measures import pair_measures
from .readings import Pairing
from .times import pair_times

# A time is last, since any small number may be one.
_KINDS = (pair_dates, pair_measures, pair_amounts, pair_times, pair_currencies)


def pair_quantities(source: str, translation: str, languages: tuple[str, str]) -> list[Pairing]:
    """The quantities that are to be compared by their value. Both texts have ASCII digits and no markup."""
    pairings: list[Pairing] = []
    for pair in _KINDS if any(map(str.isdigit, source + translation)) else ():
        found = pair((source, translation), languages)
        source = replace_spans(source, [(one.ours, "\0" * len(one.ours.text)) for one in found])
        translation = replace_spans(translation, [(one.theirs, "\0" * len(one.theirs.text)) for one in found])
        pairings += found
    return pairings
