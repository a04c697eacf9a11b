"""What a document is told about each translation that it is filled with."""

from typing import NamedTuple


class Target(NamedTuple):
    text: str
    # In percent: 100 for an exact match, less for the near match that steered it, None for the model alone.
    match: int | None = None
    warnings: tuple[str, ...] = ()  # each says what a reviewer should look at
