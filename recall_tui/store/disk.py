"""The store's files on disk: keeping them private, and keeping room to delete from a full disk."""

from __future__ import annotations

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

_OWN_NAMES = ("recall.db", "recall.db-wal", "recall.db-shm", "locks", "outputs")
_RESERVE_BYTES = 2**20
_AMPLE_BYTES = 8 * _RESERVE_BYTES


def make_private(directory: Path) -> None:
    """Close the store's own files to other users. The folder itself may be one that the user shares."""
    for name in _OWN_NAMES:
        with suppress(OSError):  # Absent, or on a read-only disk.
            mode = stat.S_IMODE((directory / name).stat().st_mode)
            if mode & 0o077:
                (directory / name).chmod(mode & 0o700)


def free_bytes(directory: Path) -> int:
    return shutil.disk_usage(directory).free


def keep_reserve(directory: Path) -> None:
    """Set some space aside while there is plenty, since SQLite has to write in order to delete."""
    with suppress(OSError):
        if not (directory / "reserve").exists() and free_bytes(directory) > _AMPLE_BYTES:
            with open(os.open(directory / "reserve", os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                file.write(os.urandom(_RESERVE_BYTES))  # Zeros would take no room on a disk that compresses.


def spend_reserve_if_full(directory: Path) -> None:
    with suppress(OSError):
        if free_bytes(directory) < _RESERVE_BYTES:
            (directory / "reserve").unlink()
