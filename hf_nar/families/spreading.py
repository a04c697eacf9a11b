"""Work that the main process spreads over all processes, and gets back in order."""

from collections.abc import Callable, Sequence
from types import TracebackType
from typing import Any, Self

from .processes import Processes

Work = Callable[[Any, list[Any]], list[Any]]  # from a setting and some items to a result for each


class Spreader:
    """The main process calls `map` in a `with` block, and every other process calls `serve` meanwhile.

    Only the main process reads and writes the job's files, so the machines need no folder in common.
    """

    def __init__(self, work: Work, processes: Processes) -> None:
        self._work, self._processes = work, processes
        self.is_main, self.count = self._processes.rank == 0, self._processes.count

    def __enter__(self) -> Self:
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, traceback: TracebackType | None
    ) -> None:
        if error is None or isinstance(error, ValueError | OSError):  # after others, a process may be gone
            self._processes.from_main(None)

    def map(self, setting: Any, items: Sequence[Any]) -> list[Any]:
        if self.count == 1:
            return self._work(setting, list(items))
        results: list[Any] = [None] * len(items)
        for rank, share in enumerate(self._do_share(*self._processes.from_main((setting, items)))):
            if isinstance(share, Exception):
                raise share
            results[rank :: self.count] = share
        return results

    def serve(self) -> None:
        while request := self._processes.from_main(None):
            self._do_share(*request)

    def _do_share(self, setting: Any, items: Sequence[Any]) -> list[Any]:
        ours = list(items[self._processes.rank :: self.count])
        done: list[Any] | Exception
        try:
            done = self._work(setting, ours) if ours else []
        except (ValueError, OSError) as error:  # a user's mistake, which the main process reports once
            done = error
        return self._processes.to_main(done)
