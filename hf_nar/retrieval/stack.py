"""Several memories as one."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from .contents import Contents
from .live import Live, Result


class Stack(Live):
    """The text of several memories, of which the first has priority. It follows their edits, and copies none.

    Each entry has the id that it has in its own memory.
    """

    def __init__(self, empty: Contents, members: Sequence[Live]) -> None:
        super().__init__(empty)
        self._members = members[::-1]
        self._stacked: list[Contents] = []

    def current(self) -> Contents:
        with self._lock:
            members = [member.current() for member in self._members]
            if members != self._stacked:
                parts = tuple(part.text for one in members for part in one.parts)
                shards = tuple(shard for one in members for shard in one.shards)
                self._contents = replace(self._contents, parts=parts, known_shards=shards)
                self._stacked = members
            return self._contents

    def edit(self, change: Callable[[Contents], tuple[Contents, Result]], durable: bool = False) -> Result:
        raise ValueError("Several memories cannot be edited as one. Edit one of them.")
