"""Bytes as text, and errors that name their file."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast


@contextmanager
def naming_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{name}: {error}") from error


def decode_text(data: bytes) -> str:
    """UTF-8 text with Unix line ends."""
    return decoded(data.removeprefix(codecs.BOM_UTF8), "utf-8").replace("\r\n", "\n").replace("\r", "\n")


def decoded(data: bytes, encoding: str) -> str:
    try:
        text = data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise ValueError(f"Line {line} is not {encoding.upper()}. Save the file as UTF-8.") from error
    if "\0" in text:
        raise ValueError("It holds NUL bytes, so it is not UTF-8 text. Save the file as UTF-8.")
    return text


def open_unpacked(path: Path) -> IO[bytes]:
    """Open a file that may be gzipped."""
    return cast(IO[bytes], gzip.open(path)) if path.suffix.lower() == ".gz" else path.open("rb")


def read_bytes(path: Path) -> bytes:
    with open_unpacked(path) as file:
        return file.read()


def read_text(path: Path) -> str:
    return decode_text(read_bytes(path))
