"""ZIP archives, read within limits and written again with some of their files replaced."""

import copy
import io
import zipfile
from collections.abc import Mapping

MAX_FILES = 10_000
MAX_UNPACKED_BYTES = 256 * 2**20


def open_archive(data: bytes) -> zipfile.ZipFile:
    """An archive whose files can all be read. zipfile never unpacks more than the size that a file states."""
    try:
        archive = zipfile.ZipFile(io.BytesIO(data))
        files = archive.infolist()
        if len(files) > MAX_FILES:
            raise ValueError(f"It holds {len(files):,} files. The limit is {MAX_FILES:,}.")
        if (size := sum(file.file_size for file in files)) > MAX_UNPACKED_BYTES:
            raise ValueError(f"It unpacks to {size:,} bytes. The limit is {MAX_UNPACKED_BYTES // 2**20} MiB.")
        for file in files:
            if file.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED) or file.flag_bits & 1:
                raise ValueError(f"Its {file.filename} is encrypted, or compressed in an unusual way.")
        if damaged := archive.testzip():
            raise ValueError(f"Its {damaged} is damaged.")
    except (zipfile.BadZipFile, NotImplementedError) as error:
        raise ValueError(f"It is damaged, or no ZIP archive: {error}.") from error
    return archive


def repacked(archive: zipfile.ZipFile, replaced: Mapping[str, bytes]) -> bytes:
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as output:
        for file in archive.infolist():
            output.writestr(copy.copy(file), replaced.get(file.filename) or archive.read(file))
    return packed.getvalue()
