"""Computing a store's keys part by part, in one process or in several."""

import logging
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
from tqdm.auto import tqdm

from ..families.processes import Processes
from ..text.entries import Entry, canonical
from . import storage
from .contents import Contents
from .keys import KeyMaker
from .parts import Keys, Part, digest, key_columns

logger = logging.getLogger(__name__)


def add_keys(
    parts: Sequence[Part],
    maker: KeyMaker,
    keys_digest: str,
    folder: Path,
    processes: Processes,
    donors: Sequence[Contents] = (),
) -> list[Part]:
    """The parts, each with its keys.

    Parts that `folder` already has are not computed again, so a killed build resumes. Nor are the keys that
    one of the `donors` has.
    """
    donors = [one for one in donors if one.keys_digest == keys_digest and any(p.has_keys for p in one.parts)]
    names = {part: digest(keys_digest, part.name) for part in parts if not part.has_keys}
    ours = list(names)[processes.rank :: processes.count]
    with tqdm(
        total=sum(map(len, ours)),
        desc="Computing keys" + (f" ({processes.rank + 1}/{processes.count})" if processes.count > 1 else ""),
        unit=" pairs",
        position=processes.rank,
        file=sys.stderr,
    ) as progress:
        for part in ours:
            if storage.finished_part(folder, names[part], len(part)) is None:
                with storage.publishing(storage.part_path(folder, names[part])) as draft:
                    _map_to_file(part, partial(_keys, maker, donors), names[part], draft)
            progress.update(len(part))
    processes.wait()

    built = {part: Part.open(name, storage.part_path(folder, name)) for part, name in names.items()}
    too_long = sum(int((np.diff(part.offsets) == 0).sum()) for part in built.values())
    if too_long and processes.rank == 0:
        limit = maker.codec.max_tokens
        logger.warning("%d entries are over %d tokens long and serve as exact matches only.", too_long, limit)
    return [built.get(part, part) for part in parts]


def _keys(maker: KeyMaker, donors: Sequence[Contents], entries: list[Entry]) -> list[Keys]:
    known = {}
    for donor in donors:
        for number, entry in donor.memory.with_sources({canonical(one.source) for one in entries}).items():
            part, row = donor.entries.locate(number)
            if part.has_keys:
                known[entry.source, entry.target] = part.keys_of(row)
    missing = [entry for entry in entries if (entry.source, entry.target) not in known]
    computed = iter(maker.compute(missing) if missing else [])
    return [known.get((entry.source, entry.target)) or next(computed) for entry in entries]


def _map_to_file(part: Part, keys_of: Callable[[list[Entry]], list[Keys]], name: str, path: Path) -> None:
    import datasets  # slow to import, and translating does without it

    def with_keys(batch: pa.Table) -> pa.Table:
        keys = keys_of([Entry(**row) for row in batch.to_pylist()])
        for column, values in key_columns(keys).items():
            batch = batch.append_column(column, values)
        return batch

    with _without_own_progress_bar(datasets):
        # Fingerprints are given, or datasets would pickle the model to make one.
        datasets.Dataset(part.table, fingerprint=part.name).with_format("arrow").map(
            with_keys,
            batched=True,
            batch_size=None,
            writer_batch_size=len(part),
            cache_file_name=str(path),
            new_fingerprint=name,
        )


@contextmanager
def _without_own_progress_bar(datasets: Any) -> Iterator[None]:
    were_enabled = not datasets.are_progress_bars_disabled()
    if were_enabled:
        datasets.disable_progress_bars()
    try:
        yield
    finally:
        if were_enabled:
            datasets.enable_progress_bars()
