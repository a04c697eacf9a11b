"""Sequence-level distillation (Kim and Rush, 2016): a teacher's translations in place of the references."""

import json
import shutil
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from tqdm.auto import tqdm
from transformers import PreTrainedModel

from ..families.codec import Codec
from ..families.identity import ModelIdentity
from ..families.processes import Processes
from ..formats.records import json_lines
from ..retrieval.parts import digest
from ..retrieval.storage import publishing
from ..text.entries import Entry
from ..text.spelling import UNKNOWN
from .decoding import translate_plainly

_BATCHES_PER_PART = 4


class Counts(NamedTuple):
    """How many entries a distillation translated, kept and dropped."""

    translated: int
    kept: int  # references, where the teacher failed
    dropped: int  # sources that it failed on and that have no reference


def distill(
    teacher: PreTrainedModel,
    codec: Codec,
    entries: Sequence[Entry],
    languages: tuple[str, str],
    output: Path,
    batch_size: int,
    options: dict[str, Any],
) -> Counts | None:
    """Write the teacher's translations as JSON Lines, in the entries' order.

    A target may be empty. The main process gets the counts.
    """
    processes, folder = Processes(), output.with_name(output.name + ".parts")
    folder.mkdir(exist_ok=True)
    sources = sorted({entry.source for entry in entries}, key=lambda source: (len(source), source))
    run = (ModelIdentity.of(teacher).digests, languages, codec.prefix, options)
    size = batch_size * _BATCHES_PER_PART
    chunks = (sources[start : start + size] for start in range(0, len(sources), size))
    parts = {folder / f"{digest(run, chunk)}.json": chunk for chunk in chunks}

    ours = list(parts)[processes.rank :: processes.count]
    total = sum(len(parts[path]) for path in ours)
    with tqdm(total=total, unit=" sentences", position=processes.rank, file=sys.stderr, disable=None) as bar:
        for path in ours:
            if not path.exists():
                found = translate_plainly(teacher, codec, parts[path], batch_size, options)
                usable = ["" if h.was_cut or h.is_short or UNKNOWN in h.text else h.text for h in found]
                with publishing(path) as draft:
                    draft.write_text(json.dumps(usable))
            bar.update(len(parts[path]))
    processes.wait()
    if processes.rank != 0:
        return None

    translations: dict[str, str] = {}
    for path, chunk in parts.items():
        translations.update(zip(chunk, json.loads(path.read_text()), strict=True))
    pairs = [entry._replace(target=translations[entry.source] or entry.target) for entry in entries]
    complete = [pair for pair in pairs if pair.target]
    with (folder / "whole").open("w", encoding="utf-8") as file:
        file.writelines(json_lines(complete, *languages))
    (folder / "whole").replace(output)
    shutil.rmtree(folder)
    translated = sum(bool(translations[entry.source]) for entry in entries)
    return Counts(translated, len(complete) - translated, len(entries) - len(complete))
