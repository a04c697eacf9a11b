"""Bytes as text, and errors that name their file."""

import codecs
import gzip
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple, cast

BYTE_ORDER_MARKS = {
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}


class SavedText(NamedTuple):
    """A file's text with Unix line ends, and what it takes to save another text in the same way."""

    text: str
    encoding: str
    newline: str
    mark: bytes
    errors: str = "backslashreplace"  # the codec's handler of what the encoding cannot hold

    @classmethod
    def of(cls, text: str, encoding: str, mark: bytes = b"") -> "SavedText":
        newline = "\r\n" if "\r\n" in text else "\n" if "\n" in text or "\r" not in text else "\r"
        return cls(text.replace("\r\n", "\n").replace("\r", "\n"), encoding, newline, mark)

    def encoded(self, text: str) -> bytes:
        return self.mark + text.replace("\n", self.newline).encode(self.encoding, self.errors)


def read_saved(data: bytes) -> SavedText:
    """UTF-8, or the UTF-16 that a byte-order mark announces."""
    mark = next((mark for mark in BYTE_ORDER_MARKS if data.startswith(mark)), b"")
    encoding = BYTE_ORDER_MARKS.get(mark, "utf-8")
    return SavedText.of(_decoded(data.removeprefix(mark), encoding), encoding, mark)


@contextmanager
def naming_errors(name: str) -> Iterator[None]:
    try:
        yield
    except (ValueError, EOFError, gzip.BadGzipFile, zlib.error) as error:
        raise ValueError(f"{name}: {error}") from error


def decode_text(data: bytes) -> str:
    """UTF-8 text with Unix line ends."""
    return SavedText.of(_decoded(data.removeprefix(codecs.BOM_UTF8), "utf-8"), "utf-8").text


def _decoded(data: bytes, encoding: str) -> str:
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
