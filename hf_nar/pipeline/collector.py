"""Keeping Python's garbage collector from searching a large document, and all of torch, again and again."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def paused() -> Iterator[None]:
    if was_enabled := gc.isenabled():  # or this thread might undo another's resuming, for good
        gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@contextmanager
def ignoring_older_objects() -> Iterator[None]:
    gc.freeze()
    try:
        yield
    finally:
        gc.unfreeze()
