"""Where one file's sessions go: finding them again, and giving them ids that no other session has."""

from __future__ import annotations

from pathlib import Path

from recall_tui.session.mirror import Mirror, MirrorLog
from recall_tui.store import Store
from recall_tui.text import source_name


class LogTarget:
    def __init__(self, mirror: Mirror, format: str, path: Path, *, asked: bool = True) -> None:
        self._mirror, self._format, self._path = mirror, format, path
        self._source, self._asked = source_name(path), asked
        self._opened: dict[str, str] = {}
        self.dismissed: set[str] = set()
        """The ids of the file's sessions that were deleted, and stay so."""

    @property
    def _store(self) -> Store:
        return self._mirror.store

    @property
    def threads(self) -> list[str]:
        return list(self._opened)

    def open(self, log_id: str, *, thread: str = "", parent: str = "") -> MirrorLog:
        """Return the log of one of the file's sessions, which `thread` tells apart. Open the main one first."""
        sources = self._store.sources
        session, uncounted = None, not self._mirror.count_tokens
        if parent not in self.dismissed:
            session = sources.claim(
                self._source, thread, self._format, log_id, parent, uncounted=uncounted, asked=self._asked
            )
        if session is None:
            self.dismissed.add(session_id := self.id_for(log_id, self._path, thread))
            return MirrorLog(session_id, parent)
        self._opened[thread] = session.id
        return self._mirror.open(session)

    def id_for(self, log_id: str, path: Path, thread: str = "") -> str:
        return self._store.sources.id_for(log_id, source_name(path), thread)

    def imported_id(self, path: Path) -> str:
        """The id of another file's main session, or "" if that file is not in the store."""
        session = self._store.sessions.from_source(source_name(path), "")
        return session.id if session else ""

    def clear_vanished(self) -> None:
        """Empty the subagents that an earlier version of the file had and this one does not."""
        for session_id in self._opened.values():
            for child in self._store.sessions.children(session_id):
                if (
                    child.source == self._source
                    and child.thread not in self._opened
                    and not self._store.captures.any_in(child.key)
                ):
                    self._store.sessions.clear(child.key)
