"""The log of queries. It lies beside the session's log, so any reader may add to it without a lease."""

from __future__ import annotations

import json
from dataclasses import replace

from recall_tui.records import LoggedQuery
from recall_tui.store.database import Connection, marks
from recall_tui.text import timestamp, well_formed

NO_SESSION = 0
"""The session of a query on a plain file, whose ref is the file's path."""


class Queries:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def add(self, session: int, query: LoggedQuery) -> None:
        labels = map(well_formed, (query.ref, query.author, query.tool, query.filter, query.mode))
        outcome = (query.results, query.tokens, query.ms, well_formed(query.error), query.at or timestamp())
        row = (session, *labels, json.dumps(query.params), *outcome, None)
        # A query can outlast its session, and nothing would erase it then.
        kept = f"?1 = {NO_SESSION} OR EXISTS (SELECT 1 FROM sessions WHERE key = ?1)"
        self._db.rows(f"INSERT INTO queries SELECT {marks(row)} WHERE {kept}", row)

    def all(self, session: int, ref: str | None = None) -> list[LoggedQuery]:
        """List the queries on one ref or on all, oldest first."""
        condition, parameters = ("", ()) if ref is None else ("AND ref = ?", (well_formed(ref),))
        rows = self._db.rows(
            f"SELECT * FROM queries WHERE session = ? {condition} ORDER BY rowid", (session, *parameters)
        )
        return [replace(LoggedQuery(*row[1:-1]), params=json.loads(row[6])) for row in rows]
