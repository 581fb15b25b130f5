"""Model calls. Each manifest is kept as a change from the one before: how many runs they share, and the rest."""

from __future__ import annotations

import json
from typing import Any

from recall_tui.records import Call, Manifest, Origin, Usage
from recall_tui.records.manifest import Holds, Run
from recall_tui.store.database import Connection
from recall_tui.text import compact_json, well_formed

_WHOLE_EVERY = 32  # Calls from one whole manifest to the next, which bounds the reading for any one call.
_FACTS = ("tokens", "budget", "omitted", "note")
_HOLDS = tuple(Holds)


class Calls:
    def __init__(self, db: Connection) -> None:
        self._db = db

    def add(self, session: int, call: Call, previous: Manifest | None) -> None:
        manifest = call.manifest
        shared = manifest.shared_runs(previous) if (call.number - 1) % _WHOLE_EVERY else 0
        facts = {name: value for name in _FACTS if (value := getattr(manifest, name)) not in (None, "")}
        row = (
            *(session, call.number, call.pos, call.turn_seq, *_outcome(call)),
            *(call.copied, call.at, str(manifest.origin), shared, compact_json(manifest.runs[shared:])),
            json.dumps(facts) if facts else None,
        )
        self._db.insert("calls", row)

    def complete(self, session: int, call: Call) -> None:
        """Store what is known of a call only after its reply: its id, model and usage."""
        columns = "id, model, input, cache_read, cache_write, output, cache_write_1h"
        sql = f"UPDATE calls SET ({columns}) = (?, ?, ?, ?, ?, ?, ?) WHERE session = ? AND number = ?"
        self._db.rows(sql, (*_outcome(call), session, call.number))

    def get(self, session: int, number: int) -> Call | None:
        return next(iter(self.all(session, number, number)), None) if number > 0 else None

    def all(self, session: int, first: int = 1, last: int = 2**62) -> list[Call]:
        start = first - (first - 1) % _WHOLE_EVERY
        sql = "SELECT * FROM calls WHERE session = ? AND number BETWEEN ? AND ? ORDER BY number"
        calls: list[Call] = []
        for row in self._db.rows(sql, (session, start, last)):
            calls.append(_call(row, calls[-1].manifest.runs if calls else ()))
        return calls[first - start :]


def _outcome(call: Call) -> tuple[Any, ...]:
    usage = call.usage
    counts = (usage.input, usage.cache_read, usage.cache_write, usage.output, usage.cache_write_1h) if usage else ()
    return well_formed(call.id), well_formed(call.model), *(counts or (None,) * 5)


def _call(row: tuple[Any, ...], earlier: tuple[Run, ...]) -> Call:
    _, number, pos, turn_seq, call_id, model, *counts, copied, at, origin, shared, rest, facts = row
    runs = earlier[:shared] + tuple([Run(_HOLDS[holds], first, last) for holds, first, last in json.loads(rest)])
    manifest = Manifest(Origin(origin), runs, **(json.loads(facts) if facts else {}))
    usage = None if counts[0] is None else Usage(*counts)
    return Call(manifest, call_id, model, usage, bool(copied), at, number=number, pos=pos, turn_seq=turn_seq)
