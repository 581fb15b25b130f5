"""Deleting and pruning sessions. The logs that they were imported from are never touched."""

from __future__ import annotations

import re
from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from recall_tui.api.core import Core
from recall_tui.errors import RecallError
from recall_tui.records import Session
from recall_tui.store import removal
from recall_tui.text import timestamp

_HOURS = {"h": 1, "d": 24, "w": 24 * 7}


def with_subagents(core: Core, sessions: Iterable[Session]) -> list[Session]:
    found = {session.key: session for session in sessions}
    waiting = list(found.values())
    while waiting:
        children = [child for child in core.store.sessions.children(waiting.pop(0).id) if child.key not in found]
        found |= {child.key: child for child in children}
        waiting += children
    return list(found.values())


def older_than(core: Core, age: str) -> list[Session]:
    """The sessions that were last active before then. Subagents go with their parents."""
    given = re.fullmatch(r"(\d{1,4}) ?([hdw])", age.strip().lower(), re.ASCII)
    if not given:
        raise RecallError(f"{age!r} is not an age. Write one like 12h, 30d or 8w.")
    cutoff = timestamp(datetime.now(UTC) - timedelta(hours=int(given[1]) * _HOURS[given[2]]))
    sessions = core.store.sessions.all()
    ids = {session.id for session in sessions}
    return [session for session in sessions if session.updated_at < cutoff and session.parent not in ids]


def delete_sessions(core: Core, sessions: Iterable[Session]) -> int:
    """With their subagents. Returns the bytes freed."""
    sessions, before = with_subagents(core, sessions), _size(core)
    for session in sessions:
        lock = core.store.db.lock(f"session-{session.key}")
        if not lock.acquire():
            raise RecallError(f"{session.id} is in use by {session.holder}. Nothing was deleted.", code="lease_held")
        lock.release()
    core.files.discard(removal.remove(core.store, sessions))
    return max(before - _size(core), 0)


def _size(core: Core) -> int:
    total = 0
    for path in (*core.store.directory.glob("recall.db*"), *core.files.directory.glob("*")):
        with suppress(OSError):
            total += path.stat().st_size
    return total
