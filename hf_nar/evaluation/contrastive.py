"""Contrastive test sets in the JSON form of ContraWSD and MuCoW."""

import gzip
import json
from pathlib import Path
from typing import Any, NamedTuple

from ..formats.reading import decode_text, naming_errors


class Item(NamedTuple):
    """A source with its reference, and the wrong translations that should score below it."""

    source: str
    reference: str
    contrastives: list[str]

    @property
    def pairs(self) -> list[tuple[str, str]]:
        """The source paired with each of its translations, the reference first."""
        return [(self.source, target) for target in (self.reference, *self.contrastives)]


def read_contrastive(path: Path) -> list[Item]:
    """Read a contrastive test set.

    Items without a contrastive translation are left out, since they cannot be got wrong.
    """
    with naming_errors(str(path)):
        data = path.read_bytes()
        records = json.loads(decode_text(gzip.decompress(data) if path.suffix.lower() == ".gz" else data))
        if not isinstance(records, list):
            raise ValueError("It must be a JSON list of items, as ContraWSD's and MuCoW's files are.")
        items = [item for number, record in enumerate(records, 1) if (item := _item(record, number))[2]]
        if not items:
            raise ValueError("No item has a contrastive translation.")
    return items


def _item(record: Any, number: int) -> Item:
    try:
        item = Item(record["source"], record["reference"], [e["contrastive"] for e in record["errors"]])
    except (KeyError, TypeError):
        item = None
    if item is None or not all(isinstance(text, str) for pair in item.pairs for text in pair):
        raise ValueError(
            f"Item {number} needs a source, a reference and errors, each with a contrastive text."
        )
    return item
