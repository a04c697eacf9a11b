"""What all readers of memories share."""

import logging
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from typing import Any, NamedTuple

from ..text.entries import Entry, canonical
from ..text.languages import find_language, same_language
from ..text.segments import check_length

logger = logging.getLogger(__name__)

LACKS_LANGUAGE = "one of the two languages missing"

_SOURCE_HEADINGS = ("source", "src", "source text", "source segment", "original")
_TARGET_HEADINGS = ("target", "tgt", "trg", "target text", "target segment", "translation")
# What a heading may say besides its language, as in "German text" or "Source (English)".
_BESIDE_LANGUAGE = re.compile(
    r"\b(?:(?:text[eo]?|sentence|segment|string|phrase|message|term|translation)s?"
    r"|source|src|target|tgt|original|translated|version|content|in)\b(?![-_]\w)",
    re.IGNORECASE,
)
# The headings of an entry's optional fields, in a table or a record.
_OPTIONAL_HEADINGS = {"context": ("context", "msgctxt", "key"), "plural": ("plural",), "date": ("date",)}


class NoEntries(ValueError):
    """A memory is empty."""


class Unit(NamedTuple):
    """What a reader yields for each unit of its file."""

    id: str | None = None
    source: str | None = None
    target: str | None = None
    date: str = ""  # in any form of ISO 8601
    fault: str = ""  # why it must be skipped, worded to follow "3 with"
    context: str = ""
    plural: str = ""
    is_draft: bool = False  # its `fault` is only that nobody has approved it


class Columns(NamedTuple):
    """Where a table or a record keeps each field."""

    id: int | None
    source: int
    target: int


def find_columns(headings: Sequence[str], src_lang: str, tgt_lang: str) -> Columns | None:
    """Find the two sides by their languages or, failing that, by headings such as source and target."""
    plain = [heading.strip().casefold().replace("_", " ") for heading in headings]
    id_column = plain.index("id") if "id" in plain else None
    sides = (
        _by_language(headings, src_lang, tgt_lang)
        or _by_language([language_in(heading) for heading in headings], src_lang, tgt_lang)
        or [
            index
            for names in (_SOURCE_HEADINGS, _TARGET_HEADINGS)
            for index in [plain.index(name) for name in names if name in plain][:1]
        ]
    )
    if len(sides) < 2:
        return None
    for side in sides:
        if plain.count(plain[side]) > 1:
            raise ValueError(f"There are two columns named '{headings[side]}'. Rename or remove one.")
    # "id" is also the code of Indonesian.
    return Columns(None if id_column in sides else id_column, *sides)


def language_in(heading: str) -> str:
    """What is left of a heading without words such as "text", which may be the name of a language."""
    rest, count = _BESIDE_LANGUAGE.subn("", heading)
    if not count:
        return heading
    rest = re.sub(r"^[(\[](.*)[)\]]$", r"\1", rest.strip(" :-/"))
    return re.sub(r"(?<=sch)e[rs]?$", "", rest)  # Deutscher Text


def _by_language(labels: Sequence[str], src_lang: str, tgt_lang: str) -> list[int]:
    source = find_language(src_lang, labels, speaker=tgt_lang)
    target = find_language(tgt_lang, labels, speaker=src_lang)
    if source is None or target is None or source == target:
        return []
    return [labels.index(source), labels.index(target)]


def optional_fields(fields: Mapping[str, Any]) -> dict[str, Any]:
    """The context, plural form and date among a row's `fields`, whose names are in lower case."""
    return {
        name: value.strip()
        for name, headings in _OPTIONAL_HEADINGS.items()
        for heading in reversed(headings)
        if isinstance(value := fields.get(heading), str) and value.strip()
    }


def is_reversed(src_lang: str, tgt_lang: str, source_label: str | None, target_label: str | None) -> bool:
    """Whether a bilingual file runs from `tgt_lang` to `src_lang`. An unlabelled side fits any language."""
    for wanted in ((src_lang, tgt_lang), (tgt_lang, src_lang)):
        sides = zip(wanted, (source_label, target_label), strict=True)
        if all(not label or same_language(language, label) for language, label in sides):
            return wanted[0] != src_lang
    raise ValueError(missing_languages(src_lang, tgt_lang, filter(None, (source_label, target_label))))


def missing_languages(src_lang: str, tgt_lang: str, found: Iterable[str]) -> str:
    listed = ", ".join(repr(label[:40]) for label in found) or "nothing"
    return f"Looked for '{src_lang}' and '{tgt_lang}' but found {listed}."


def complete_entries(units: Iterable[Unit], name: str, takes_drafts: bool = False) -> list[Entry]:
    """Keep the units that have both sides, number those that have no id, and report the others."""
    entries: list[Entry] = []
    skipped: Counter[str] = Counter()
    has_drafts = False
    for unit in units:
        source, target = unit.source or "", unit.target or ""
        fault = "" if unit.is_draft and takes_drafts else unit.fault
        if fault or not source.strip() or not target.strip():
            has_drafts |= unit.is_draft
            skipped[fault or ("no target" if source.strip() else "no source text")] += 1
            continue
        check_length(max(source, target, key=len))
        entry_id = (unit.id or "").strip() or str(len(entries) + 1)
        entries.append(Entry(entry_id, source, target, unit.context, unit.plural, _in_utc(unit.date)))
    reasons = ", ".join(f"{number} with {reason}" for reason, number in skipped.most_common())
    reasons += "; --with-drafts takes those that are drafts" * has_drafts
    if not skipped and not entries:
        raise NoEntries("It has no entries.")
    if not entries:
        lacking = "sources" if set(skipped) == {"no source text"} else "targets"
        raise ValueError(f"It has no {lacking} that can be used: {reasons}.")
    if skipped:
        logger.warning("%s: read %d pairs and skipped %d (%s).", name, len(entries), skipped.total(), reasons)
    return _newest_last(entries) if any(entry.date for entry in entries) else entries


def _in_utc(date: str) -> str:
    """A date in the one form that sorts, or nothing if it is not ISO 8601."""
    try:
        moment = datetime.fromisoformat(date)
        moment = moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
    except (ValueError, OverflowError):
        return ""
    return moment.isoformat(timespec="seconds") + "Z"


def _newest_last(entries: list[Entry]) -> list[Entry]:
    """The entries, with the newest for each source last.

    The last of several entries for one source is the one that counts, so they trade places by date.
    """
    places = defaultdict(list)
    for place, entry in enumerate(entries):
        places[canonical(entry.source)].append(place)
    ordered, dates = list(entries), [entry.date for entry in entries]
    for rivals in places.values():
        if len(rivals) > 1 and all(dates[place] for place in rivals):
            for place, by_date in zip(rivals, sorted(rivals, key=dates.__getitem__), strict=True):
                ordered[place] = entries[by_date]
    return ordered
