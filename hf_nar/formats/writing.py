"""Writing a file whole or not at all."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


def is_stream(path: Path) -> bool:
    """Whether `path` is a pipe or a device, such as /dev/stdout."""
    return path.exists() and not path.is_file() and not path.is_dir()


def write_whole(path: Path, data: bytes) -> None:
    """Write a file whole or not at all.

    Neither a full disk nor a kill leaves half a file, or costs the one that was there.
    """
    with naming_file(path):
        if is_stream(path):
            path.write_bytes(data)
            return
        path = path.resolve()
        # Always the same name, so that the next run takes over what a killed one left.
        draft = path.with_name(f".{path.name}.hf-nar")
        try:
            with draft.open("wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            if path.exists():
                shutil.copymode(path, draft)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


@contextmanager
def naming_file(path: Path) -> Iterator[None]:
    """Put `path` into an OSError, since that of a failed write does not say which file it was."""
    try:
        yield
    except OSError as error:
        raise OSError(error.errno, error.strerror, str(path)) from error
