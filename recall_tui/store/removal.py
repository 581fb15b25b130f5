"""Deleting sessions, and giving their space back."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from recall_tui.records import Session

if TYPE_CHECKING:
    from recall_tui.store import Store

DISMISSED = -1
"""The size noted for a source whose session was deleted, so that it is not imported again unasked."""

_UNUSED = """id NOT IN (SELECT blob FROM turns WHERE blob IS NOT NULL UNION SELECT blob FROM outputs
             UNION SELECT original FROM outputs WHERE original IS NOT NULL)"""


def remove(store: Store, sessions: Sequence[Session]) -> list[str]:
    """Returns the hashes of the content that no session uses any more."""
    db = store.db
    with db.transaction():
        for session in sessions:
            store.sessions.clear(session.key)
            db.rows("DELETE FROM queries WHERE session = ?", (session.key,))
            db.rows("DELETE FROM sessions WHERE key = ?", (session.key,))
            if session.source:
                store.sessions.save_source_report(session.source, DISMISSED, 0, None)
        unused = [digest.hex() for (digest,) in db.rows(f"SELECT sha256 FROM blobs WHERE {_UNUSED}")]
        db.rows(f"DELETE FROM blobs WHERE {_UNUSED}")
        db.rows("INSERT INTO turn_search (turn_search) VALUES ('optimize')")
    db.give_back_free_pages()
    return unused


def dismissed_sources(store: Store) -> set[str]:
    return {path for (path,) in store.db.rows("SELECT path FROM sources WHERE size = ?", (DISMISSED,))}


def imported_sizes(store: Store) -> dict[str, int]:
    """The size that each source had when it was last imported."""
    return dict(store.db.rows("SELECT path, size FROM sources WHERE size != ?", (DISMISSED,)))
