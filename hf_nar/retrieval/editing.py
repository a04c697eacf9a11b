"""Adding and removing entries, at a cost that does not grow with the store."""

import logging
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace

import numpy as np

from ..text.entries import Entry, canonical
from . import parts as sizes
from .contents import Contents
from .memory import TranslationMemory
from .parts import Entries, Part, text_runs
from .shards import Shard

logger = logging.getLogger(__name__)

# Below this size, a part costs less to rewrite at each edit than to keep as a file of its own.
_SMALL_PART = 64


def adding(contents: Contents, entries: Sequence[Entry]) -> tuple[Contents, list[str]]:
    """The contents with `entries` at their end, and the ids that those got."""
    if not entries:
        return contents, []
    entries = _with_free_ids(entries, contents.memory)
    parts, shards = list(contents.parts), list(contents.shards)
    for run in text_runs(entries):
        part = Part.of_text(run)
        shard = Shard.of(run, (part.name,))
        # Parts of like size merge, so each entry is rewritten a few times, and there are few small files.
        while parts and _can_absorb(parts[-1], shards[-1], part):
            part = Part.joining([parts.pop(), part])
            shard = Shard.joining([shards.pop(), shard], (part.name,))
        parts.append(part)
        shards.append(shard)
    return replace(contents, parts=tuple(parts), known_shards=tuple(shards)), [one.id for one in entries]


def removing(
    contents: Contents, ids: Collection[str], sources: Collection[str]
) -> tuple[Contents, list[str]]:
    """The contents without some ids and canonical sources, and the ids that went."""
    doomed = contents.memory.with_ids(ids) | contents.memory.with_sources(sources)
    absent = set(ids) - {entry.id for entry in doomed.values()}
    if absent := absent | set(sources) - {canonical(entry.source) for entry in doomed.values()}:
        raise ValueError(
            f"The store has no entry {', '.join(map(repr, sorted(absent)))}. Nothing was removed."
        )
    return _without(contents, doomed), [doomed[number].id for number in sorted(doomed)]


def rebased(ours: Contents, base: Contents, theirs: Contents) -> Contents:
    """`theirs` with the edits that made `ours` from `base`."""
    before, after = _only_in(base, ours), _only_in(ours, base)
    removed = before.keys() - after.keys()
    found = theirs.memory.with_ids({entry.id for entry in before.keys() ^ after.keys()})
    merged = _without(theirs, [number for number, entry in found.items() if entry in removed])
    present = {*before, *found.values()}  # a build from `ours` has saved what it added
    added = [entry for entry in after if entry not in present]
    merged, ids = adding(merged, added)
    if moved := [
        f"{entry.id} is now {new}" for entry, new in zip(added, ids, strict=True) if new != entry.id
    ]:
        logger.warning("Another writer took the ids of unsaved entries: %.200s.", ", ".join(moved))
    return merged if ours.knn_config == base.knn_config else replace(merged, knn_config=ours.knn_config)


def _only_in(contents: Contents, other: Contents) -> dict[Entry, None]:
    """The entries of the parts that `other` lacks, in order."""
    shared = {part.name for part in other.parts}
    return dict.fromkeys(Entries([part for part in contents.parts if part.name not in shared]))


def _can_absorb(last: Part, its_shard: Shard, new: Part) -> bool:
    return (
        not last.has_keys
        and len(its_shard.parts) == 1
        and len(last) <= max(_SMALL_PART, 2 * len(new))
        and len(last) + len(new) <= sizes.MAX_TEXT_ENTRIES
    )


def _with_free_ids(entries: Sequence[Entry], memory: TranslationMemory) -> list[Entry]:
    """Give the next free number to each entry whose id the memory has. Among themselves they are unique."""
    own, first, span = {entry.id for entry in entries}, len(memory.entries) + 1, len(entries)
    while True:
        numbers = list(map(str, range(first, first + span)))
        taken = memory.ids_among(own.union(numbers))
        free = [number for number in numbers if number not in taken and number not in own]
        if len(free) >= len(own & taken):
            unused = iter(free)
            return [entry._replace(id=next(unused)) if entry.id in taken else entry for entry in entries]
        span *= 8


def _without(contents: Contents, numbers: Collection[int]) -> Contents:
    """Each part and shard that has one of the entries is made anew, so that no trace of them stays."""
    if not numbers:
        return contents
    doomed: dict[str, list[int]] = defaultdict(list)
    for part, row in map(contents.entries.locate, numbers):
        doomed[part.name].append(row)
    by_name = {part.name: part for part in contents.parts}
    parts, shards = [], []
    for shard in contents.shards:
        own = [by_name[name] for name in shard.parts]
        if doomed.keys().isdisjoint(shard.parts):
            parts += own
            shards.append(shard)
            continue
        masks = [np.isin(np.arange(len(part)), doomed.get(part.name, []), invert=True) for part in own]
        kept = [
            part if mask.all() else part.keeping(mask.nonzero()[0])
            for part, mask in zip(own, masks, strict=True)
            if mask.any()
        ]
        if kept:
            parts += kept
            shards.append(shard.keeping(np.concatenate(masks), tuple(part.name for part in kept)))
    return replace(contents, parts=tuple(parts), known_shards=tuple(shards))
