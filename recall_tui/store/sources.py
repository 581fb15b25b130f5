"""The log files that sessions came from: what was read of each, and which must not be read again unasked."""

from __future__ import annotations

import hashlib
import json
from typing import Any

from recall_tui.records import Session
from recall_tui.store.database import Database
from recall_tui.text import to_bytes, well_formed


def file_mark(source: str) -> bytes:
    """Identify a log by its file's name, which it keeps when its agent archives it or its project is moved."""
    return hashlib.sha256(to_bytes(source.rpartition("/")[2])).digest()[:16]


class Sources:
    def __init__(self, db: Database) -> None:
        self._db = db

    def report(self, path: str, size: int, modified_ns: int) -> Any:
        """What importing this file found, if the file is as it was then."""
        row = self._db.row(
            "SELECT report FROM sources WHERE path = ? AND size = ? AND modified_ns = ?",
            (well_formed(path), size, modified_ns),
        )
        return json.loads(row[0]) if row else None

    def save_report(self, path: str, size: int, modified_ns: int, report: Any) -> None:
        self._db.insert("sources", (well_formed(path), size, modified_ns, json.dumps(report)), replace=True)

    def sizes(self) -> dict[str, int]:
        """The size that each source had when it was last imported."""
        return dict(self._db.rows("SELECT path, size FROM sources"))

    def dismiss(self, session: Session) -> None:
        """Note that a session was deleted, so that its log does not bring it back."""
        if session.source:
            self._db.insert("dismissed", (file_mark(session.source), session.thread), replace=True)
            unused = "NOT EXISTS (SELECT 1 FROM sessions WHERE source = ?1)"
            self._db.rows(f"DELETE FROM sources WHERE path = ?1 AND {unused}", (session.source,))

    def is_dismissed(self, source: str, thread: str = "") -> bool:
        sql = "SELECT 1 FROM dismissed WHERE file = ? AND thread = ?"
        return bool(self._db.row(sql, (file_mark(source), well_formed(thread))))

    def readmit(self, source: str) -> None:
        """Let the deleted sessions of a file be imported again, because the user asked for that file."""
        if self._db.row("SELECT 1 FROM dismissed WHERE file = ?", (file_mark(source),)):
            with self._db.transaction():
                self._db.rows("DELETE FROM dismissed WHERE file = ?", (file_mark(source),))
                self._db.rows("DELETE FROM sources WHERE path = ?", (well_formed(source),))
