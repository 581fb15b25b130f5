"""The store's files on disk: keeping them private, and keeping room to delete from a full disk."""

from __future__ import annotations

import os
import shutil
import stat
from contextlib import suppress
from pathlib import Path

_OWN_NAMES = ("recall.db", "recall.db-wal", "recall.db-shm", "locks", "outputs")
_RESERVE_BYTES = 2**18


def make_private(directory: Path) -> None:
    """Close the store's own files to other users. The folder itself may be one that the user shares."""
    for name in _OWN_NAMES:
        with suppress(OSError):  # Absent, or on a read-only disk.
            mode = stat.S_IMODE((directory / name).stat().st_mode)
            if mode & 0o077:
                (directory / name).chmod(mode & 0o700)


def free_bytes(directory: Path) -> int:
    return shutil.disk_usage(directory).free


def keep_reserve(database: Path) -> None:
    """Set some space aside beside a store that is worth pruning, since SQLite has to write in order to delete."""
    reserve = database.with_name("reserve")
    with suppress(OSError):
        worth_it = not reserve.exists() and database.stat().st_size > _RESERVE_BYTES * 2
        if worth_it and free_bytes(database.parent) > _RESERVE_BYTES * 4:
            with open(os.open(reserve, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file:
                file.write(os.urandom(_RESERVE_BYTES))  # Zeros would take no room on a disk that compresses.


def spend_reserve_if_full(directory: Path) -> None:
    with suppress(OSError):
        if free_bytes(directory) < _RESERVE_BYTES:
            (directory / "reserve").unlink()
