"""A session that recall-tui exported."""

from __future__ import annotations

import json
from pathlib import Path

from recall_tui.errors import RecallError
from recall_tui.importers.logfile import LogFile
from recall_tui.records import Session
from recall_tui.store import Store, transfer


def is_bundle(file: LogFile) -> bool:
    return file.mentions(transfer.MAGIC) and any(row.get("type") == transfer.MAGIC for row in file.first_rows[:1])


def import_bundle(store: Store, path: Path, *, asked: bool) -> list[Session]:
    """Import all of a bundle, or nothing."""
    try:
        if rows := LogFile(path).array:
            return store.load(iter(rows), asked=asked)
        with path.open(encoding="utf-8-sig") as lines:
            return store.load((json.loads(line) for line in lines if not line.isspace()), asked=asked)
    except (ValueError, KeyError, TypeError, AttributeError, OverflowError, RecursionError) as error:
        raise RecallError(
            f"{path} is damaged or cut short ({error}). Nothing was imported; export it again."
        ) from error
