"""Model calls and their usage."""

from __future__ import annotations

import json
from typing import Any

from recall_tui.records import Call, Usage
from recall_tui.store.database import Database
from recall_tui.text import well_formed


class Calls:
    def __init__(self, db: Database) -> None:
        self._db = db

    def put(self, session: int, call: Call) -> None:
        """Store a call, or complete a stored one: usage arrives after the request."""
        usage = call.usage
        counts = (usage.input, usage.cache_read, usage.cache_write, usage.output, usage.cache_write_1h) if usage else ()
        row = (
            *(session, call.number, call.pos, call.turn_seq, well_formed(call.id), well_formed(call.model)),
            *(counts or (None,) * 5),
            None if call.context is None else json.dumps(call.context),
            call.copied,
            json.dumps(call.extra) if call.extra else None,
            call.at,
        )
        self._db.insert("calls", row, replace=True)

    def all(self, session: int, first: int = 1) -> list[Call]:
        sql = "SELECT * FROM calls WHERE session = ? AND number >= ? ORDER BY number"
        return [_call(row) for row in self._db.rows(sql, (session, first))]


def _call(row: tuple[Any, ...]) -> Call:
    _, number, pos, turn_seq, call_id, model, *counts, context, copied, extra, at = row
    return Call(
        number,
        pos,
        turn_seq,
        call_id,
        model,
        usage=None if counts[0] is None else Usage(*counts),
        context=None if context is None else tuple(map(tuple, json.loads(context))),
        copied=bool(copied),
        extra=json.loads(extra) if extra else {},
        at=at,
    )
