"""Reading a log that may be compressed with Zstandard, as Codex does to its older ones."""

from __future__ import annotations

import errno
import io
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

_MAGIC = b"\x28\xb5\x2f\xfd"


@contextmanager
def opened(path: Path) -> Iterator[BinaryIO]:
    """Open a file for reading its plain bytes. One that is compressed cannot seek."""
    with path.open("rb") as file:
        if not file.peek(len(_MAGIC)).startswith(_MAGIC):
            yield file
            return
        import zstandard

        try:
            yield io.BufferedReader(zstandard.ZstdDecompressor().stream_reader(file, read_across_frames=True))
        except zstandard.ZstdError as error:
            raise OSError(errno.EIO, "its compression is damaged", str(path)) from error


def last_bytes(path: Path, size: int) -> bytes:
    with opened(path) as file:
        if file.seekable():
            file.seek(max(0, file.seek(0, io.SEEK_END) - size))
            return file.read(size)
        end = b""
        while more := file.read(size):
            end = (end + more)[-size:]
        return end
