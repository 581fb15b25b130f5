"""Following outputs whose refs change.

A session is written anew when a corrected reader or a capture adds turns, and a ref holds its turn's number. An output
is known again by its blob, which is the same for the same content.
"""

from __future__ import annotations

from recall_tui.store.database import Connection


def remember(db: Connection, session: int) -> None:
    """Note what each ref and each query means, before the session is emptied."""
    db.rows("INSERT OR REPLACE INTO former_refs SELECT session, ref, blob FROM outputs WHERE session = ?", (session,))
    blob = "SELECT blob FROM outputs WHERE session = ?1 AND ref = queries.ref"
    db.rows(f"UPDATE queries SET awaits = ({blob}) WHERE session = ?1 AND awaits ISNULL", (session,))


def move_queries(db: Connection, session: int, blob: int, ref: str) -> None:
    """Give the queries on some content the ref under which it has come back."""
    db.rows("UPDATE queries SET ref = ?, awaits = NULL WHERE session = ? AND awaits = ?", (ref, session, blob))


def successor(db: Connection, session: int, ref: str) -> str:
    """Return the present ref of the content that had this one, or "" if there is none."""
    sql = """SELECT outputs.ref FROM former_refs AS former JOIN outputs ON blob = content
        WHERE former.session = ?1 AND former.ref = ?2 AND outputs.session = ?1 ORDER BY pos"""
    return next((found for (found,) in db.rows(sql, (session, ref))), "")
