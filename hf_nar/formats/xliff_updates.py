"""Adding a source file's new units to the XLIFF file that holds its earlier translation."""

import copy

from lxml import etree

from ..text.languages import same_language
from .xliff_segments import UNITS, file_languages
from .xml import append, local_name, plain_text, remove


def add_new_units(source: etree._Element, target: etree._Element) -> list[str]:
    """Add the units that `target` lacks, and return the ids of those whose source has changed."""
    changed_ids = []
    source_files, target_files = list(source.iter("{*}file")), list(target.iter("{*}file"))
    if source.tag != target.tag or len(source_files) != len(target_files):
        raise ValueError(
            "It has another XLIFF version than its source, or another number of <file> elements."
        )
    for source_file, file in zip(source_files, target_files, strict=True):
        units = {unit.get("id"): unit for unit in file.iter(*UNITS)}
        end = next(file.iterchildren("{*}body"), file)
        theirs, ours = file_languages(source_file)[1], file_languages(file)[1]
        if not (theirs and ours and same_language(theirs, ours)):
            _drop_targets(source_file)
        for unit in source_file.iter(*UNITS):
            if (known := units.get(unit.get("id"))) is None:
                append(end, copy.deepcopy(unit))
            elif _source_text(known) != _source_text(unit):
                changed_ids.append(unit.get("id", ""))
    return changed_ids


def _drop_targets(file: etree._Element) -> None:
    """Remove a file's targets.

    The source language's own file, as in Symfony, repeats each source as its target.
    """
    for target in list(file.iter("{*}target")):
        if local_name(target.getparent()) in ("trans-unit", "segment"):
            remove(target)


def _source_text(unit: etree._Element) -> str:
    """A unit's source without white space, which depends on how the unit is cut into segments."""
    sources = unit.findall("{*}source") or unit.findall("{*}segment/{*}source")
    return "".join(word for source in sources for word in plain_text(source).split())
