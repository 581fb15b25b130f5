"""All the SQL. A store is a private directory that holds recall.db, the truth, and outputs/, a cache."""

from __future__ import annotations

import weakref
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from recall_tui.errors import RecallError
from recall_tui.records import LogTurn, Session
from recall_tui.store import counts, forks, scratch, transfer
from recall_tui.store.appender import Appender
from recall_tui.store.database import Connection
from recall_tui.store.leases import Lease
from recall_tui.store.removal import Removal
from recall_tui.store.tables import Tables
from recall_tui.store.upgrade import Progress, bring_up_to_date


class Store(Tables):
    """One connection to a store, safe to share between threads."""

    def __init__(self, directory: Path, on_upgrade: Progress | None = None) -> None:
        self._db = Connection(directory)
        self._appenders: dict[int, Appender] = {}
        try:
            bring_up_to_date(self._db, on_upgrade)
        except BaseException:
            self.close()
            raise
        super().__init__(self._db)

    @contextmanager
    def appending(self, key: int, *, epoch: int | None = None, durable: bool = False) -> Iterator[Appender]:
        """Append one batch to a session's log, whole or not at all. A batch inside another joins it.

        With an `epoch`, it fails unless that lease is still the newest.
        """
        with self._db.transaction(durable=durable):
            if key in self._appenders:
                yield self._appenders[key]
                return
            appender = Appender(self._db, self, key)
            if epoch is not None and appender.session.epoch != epoch:
                passed = f"The lease on {appender.session.id!r} passed to {appender.session.holder}."
                raise RecallError(f"{passed} Resume it again.", code="lease_lost")
            self._appenders[key] = appender
            try:
                yield appender
                appender.finish()
            finally:
                del self._appenders[key]

    @contextmanager
    def forking(self, parent: Session, new_id: str, point: int, outside: Collection[int]) -> Iterator[Session]:
        """Copy a session up to `point`. The copy is kept only if the block, which may append to it, succeeds."""
        with self._db.transaction():
            yield forks.copy_prefix(self._db, self, parent, new_id, point, outside)

    def fill_counts(self, key: int, turns: Iterable[tuple[LogTurn, counts.Count]], files: Mapping[int, int]) -> None:
        with self._db.transaction():
            counts.fill(self._db, self, key, turns, files)

    def scratch_copy(self, key: int) -> Store:
        """Open a store that has just this session's log, as it is now. Changes to that stay in memory."""
        copy = Store(self.directory)
        weakref.finalize(copy, copy._db.close)
        scratch.hold_in_memory(copy._db, key)
        return copy

    def atomically(self) -> AbstractContextManager[None]:
        """Keep all that the block writes, or none, and let no other writer in between."""
        return self._db.transaction()

    def frozen(self) -> AbstractContextManager[None]:
        """Let several reads see the store at one instant."""
        return self._db.reading()

    def version(self) -> tuple[int, int]:
        """Return a value that changes whenever any process has written."""
        return self._db.version()

    def lease(self, key: int, holder: str | None = None) -> Lease:
        return Lease(self._db, self.sessions, key, holder)

    def removal(self) -> Removal:
        return Removal(self._db, self)

    def dump(self, sessions: Sequence[Session], *, with_raw: bool = True) -> Iterator[transfer.BundleRow]:
        return transfer.dump(self._db, self, sessions, with_raw)

    def load(self, rows: Iterator[transfer.BundleRow], *, asked: bool = True) -> list[Session]:
        return transfer.load(self._db, self, rows, asked)

    def close(self) -> None:
        self._db.close()
