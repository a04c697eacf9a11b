"""A process for each system, so that none shares a cache, a thread pool or a heap with another."""

import multiprocessing
import time
import traceback
from collections.abc import Callable
from multiprocessing.connection import Connection
from typing import Any, Self

import torch

_NAP_SECONDS = 0.02
_MAX_NAPS = 100
_IDLE_SHARE = 0.25  # of one core


class WorkerError(Exception):
    """What a worker raised, with its traceback."""


class Worker:
    """A process that holds what `make` returns, and calls functions on it.

    Unless it `is_fresh` it is forked, to save the imports' time. So the parent must never compute,
    nor touch a GPU.
    """

    def __init__(self, make: Callable[[], Any], *, is_fresh: bool = False) -> None:
        self._connection, theirs = multiprocessing.Pipe()
        context = multiprocessing.get_context("spawn") if is_fresh else multiprocessing.get_context("fork")
        self._process = context.Process(target=_serve, args=(make, theirs, self._connection))
        self._process.start()
        theirs.close()
        self._is_ready = False

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.join()

    def wait_until_ready(self) -> None:
        if not self._is_ready:
            self._answer()
            self._is_ready = True

    def call(self, function: Callable[..., Any], *arguments: Any) -> Any:
        self.wait_until_ready()
        self._connection.send((function, arguments))
        return self._answer()

    def wait_until_idle(self) -> None:
        """Thread pools spin for a while after their work, which would slow the next system's turn."""
        self.call(_nap_until_idle)

    def _answer(self) -> Any:
        try:
            answer = self._connection.recv()
        except EOFError:
            raise WorkerError("The process died.") from None
        if isinstance(answer, WorkerError):
            raise answer
        return answer


def apart(work: Callable[[], Any], *, is_fresh: bool = False) -> Any:
    """The result of `work`, done in a process of its own."""
    with Worker(work, is_fresh=is_fresh) as worker:
        return worker.call(_itself)


def _serve(make: Callable[[], Any], connection: Connection, parents_end: Connection) -> None:
    parents_end.close()
    torch.get_num_threads()  # mends torch's pool after the fork, before a loader's threads race to
    try:
        held = make()
        connection.send(None)
        while True:
            function, arguments = connection.recv()
            connection.send(function(held, *arguments))
    except EOFError:
        return
    except Exception:
        connection.send(WorkerError(traceback.format_exc()))


def _itself(held: Any) -> Any:
    return held


def _nap_until_idle(_: Any) -> None:
    for _ in range(_MAX_NAPS):
        before = time.process_time()
        time.sleep(_NAP_SECONDS)
        if time.process_time() - before < _IDLE_SHARE * _NAP_SECONDS:
            return
