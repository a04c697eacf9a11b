"""Bytes as text, and errors that name their file."""

import codecs
import gzip
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, cast

from .units import NoEntries

# Room for a source and a target of the greatest length, with every character escaped.
MAX_LINE_BYTES = 10 * 2**20


@contextmanager
def naming_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise (NoEntries if isinstance(error, NoEntries) else ValueError)(f"{name}: {error}") from error


def decode_text(data: bytes) -> str:
    """UTF-8 text with Unix line ends. A lone carriage return ends a line only if there is no line feed."""
    text = decoded(data.removeprefix(codecs.BOM_UTF8), "utf-8")
    if "\r" not in text:
        return text
    return re.sub(r"(?<!\r)\r++(\n|\Z)", r"\1", text) if "\n" in text else text.replace("\r", "\n")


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
    """The content of a file of lines, which may be gzipped. It is refused at a line that is too long."""
    chunks: list[bytes] = []
    line_length = 0
    with open_unpacked(path) as file:
        while chunk := file.read(2**20):
            last_end = max(chunk.rfind(b"\n"), chunk.rfind(b"\r"))
            line_length = line_length + len(chunk) if last_end < 0 else len(chunk) - last_end - 1
            if line_length > MAX_LINE_BYTES:
                number = 1 + sum(earlier.count(b"\n") for earlier in chunks)
                raise ValueError(f"Line {number} is longer than the limit of {MAX_LINE_BYTES // 2**20} MiB.")
            chunks.append(chunk)
    return b"".join(chunks)


def read_text(path: Path) -> str:
    return decode_text(read_bytes(path))
