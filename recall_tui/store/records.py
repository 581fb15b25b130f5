"""Reading the log's other records. Under one kind and key, a later record supersedes an earlier one."""

from __future__ import annotations

import json
from typing import Any

from recall_tui.records import LATEST, Record
from recall_tui.store.database import Database
from recall_tui.text import timestamp

_KEPT_EVENTS = 1_000
_COLUMNS = "kind, key, turn_seq, data, at"


class Records:
    def __init__(self, db: Database) -> None:
        self._db = db

    def latest(self, session: int, kind: str, key: str = "", point: int = LATEST) -> Any:
        """The data of the record in force at `point`, or None."""
        versions = self.versions(session, kind, key, point, limit=1)
        return versions[0].data if versions else None

    def versions(self, session: int, kind: str, key: str = "", point: int = LATEST, *, limit: int) -> list[Record]:
        """Newest first."""
        clause = "session = ? AND kind = ? AND key = ? AND pos <= ? ORDER BY pos DESC LIMIT ?"
        return self._select("pos", clause, session, kind, key, point, min(limit, LATEST))

    def latest_by_key(self, session: int, kind: str, point: int = LATEST) -> list[Record]:
        # With max(), SQLite takes the other columns from the row that has the maximum.
        return self._select("max(pos)", "session = ? AND kind = ? AND pos <= ? GROUP BY key", session, kind, point)

    def all(self, session: int, kind: str, after: int = 0) -> list[Record]:
        return self._select("pos", "session = ? AND kind = ? AND pos > ? ORDER BY pos", session, kind, after)

    def add_event(self, event: str, **details: Any) -> None:
        """Note something that happened to the store as a whole. Only the newest are kept."""
        with self._db.transaction():
            pos = (
                self._db.row("SELECT max(pos) FROM records WHERE session = 0 AND kind = 'event' AND key = ''")[0] or 0
            ) + 1
            self._db.insert("records", (0, pos, "event", "", 0, json.dumps({"event": event, **details}), timestamp()))
            self._db.rows(
                "DELETE FROM records WHERE session = 0 AND kind = 'event' AND pos <= ?", (pos - _KEPT_EVENTS,)
            )

    def events(self) -> list[Record]:
        return self.all(0, "event")

    def exists(self, session: int, kind: str, key: str) -> bool:
        return bool(
            self._db.row("SELECT 1 FROM records WHERE session = ? AND kind = ? AND key = ?", (session, kind, key))
        )

    def count(self, session: int, kind: str) -> int:
        return int(self._db.row("SELECT count(*) FROM records WHERE session = ? AND kind = ?", (session, kind))[0])

    def _select(self, position: str, clause: str, *parameters: Any) -> list[Record]:
        rows = self._db.rows(f"SELECT {position}, {_COLUMNS} FROM records WHERE {clause}", parameters)
        return [Record(pos, kind, key, turn_seq, json.loads(data), at) for pos, kind, key, turn_seq, data, at in rows]
