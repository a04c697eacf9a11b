"""This process's peak memory while it does something."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import psutil


@dataclass
class Footprint:
    start: int
    peak: int


@contextmanager
def watching_memory(with_mapped_files: bool) -> Iterator[Footprint]:
    process, done = psutil.Process(), threading.Event()

    def resident() -> int:
        memory = process.memory_info()
        return memory.rss if with_mapped_files else memory.rss - memory.shared

    def watch() -> None:
        while not done.wait(0.01):
            footprint.peak = max(footprint.peak, resident())

    footprint, watcher = Footprint(resident(), resident()), threading.Thread(target=watch)
    watcher.start()
    try:
        yield footprint
    finally:
        done.set()
        watcher.join()
