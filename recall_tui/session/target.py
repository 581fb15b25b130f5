"""Where one file's sessions go: finding them again, and giving them ids that no other session has."""

from __future__ import annotations

import hashlib
import itertools
import os
from pathlib import Path

from recall_tui.records import Session
from recall_tui.session.mirror import BulkLog, BulkWriter
from recall_tui.store import Store
from recall_tui.text import well_formed


def source_name(path: Path) -> str:
    """A path as the store keeps it. Bytes that are not UTF-8 are escaped, so that such names stay distinct."""
    return os.fsencode(path).decode("utf-8", "backslashreplace")


class Target:
    def __init__(self, store: Store, writer: BulkWriter, format: str, path: Path) -> None:
        self._store, self._writer, self._format, self._path = store, writer, format, path
        self._source = source_name(path)
        self._opened: dict[str, str] = {}
        self.dismissed: set[str] = set()
        """The ids of the file's sessions that were deleted, and stay so."""

    @property
    def threads(self) -> list[str]:
        return list(self._opened)

    def open(self, log_id: str, *, thread: str = "", parent: str = "") -> BulkLog:
        """The log of one of the file's sessions, which `thread` tells apart. Open the main one first."""
        sessions = self._store.sessions
        with self._store.db.transaction():
            session_id = self.id_for(log_id, self._path, thread)
            session = sessions.from_source(self._source, thread)
            if session is None and (parent in self.dismissed or self._store.sources.is_dismissed(self._source, thread)):
                self.dismissed.add(session_id)
                return BulkLog(None, Session.unsaved(session_id, self._format))
            session = session or sessions.ensure(
                session_id, self._format, source=self._source, thread=thread, parent=parent, incomplete=True
            )
            if (session.id, session.format, session.parent) != (session_id, self._format, parent):
                for child in sessions.children(session.id):
                    if child.source == self._source:
                        sessions.update(child.key, parent=session_id)
                sessions.update(session.key, id=session_id, format=self._format, parent=parent)
        self._opened[thread] = session_id
        return self._writer.open(session)

    def id_for(self, log_id: str, path: Path, thread: str = "") -> str:
        """The id that a session of `path` has or will get: the log's own, plus a hash if another session has that."""
        source, log_id = source_name(path), well_formed(log_id)
        own = self._store.sessions.from_source(source, thread)
        hashes = (hashlib.sha256(ascii((source, thread, n)).encode()).hexdigest()[:6] for n in itertools.count())
        hashed = (f"{log_id}-{suffix}" for suffix in hashes)
        likely = [log_id, next(hashed), next(hashed)]
        if own and own.id in likely:
            return own.id
        holders = ((name, self._store.sessions.get(name)) for name in itertools.chain(likely, hashed))
        return next(name for name, holder in holders if holder in (None, own))

    def imported_id(self, path: Path) -> str:
        """The id of another file's main session, or "" if that file is not in the store."""
        session = self._store.sessions.from_source(source_name(path), "")
        return session.id if session else ""

    def clear_vanished(self) -> None:
        """Empty the subagents that an earlier version of the file had and this one does not."""
        for session_id in self._opened.values():
            for child in self._store.sessions.children(session_id):
                if child.source == self._source and child.thread not in self._opened:
                    self._store.sessions.clear(child.key)
