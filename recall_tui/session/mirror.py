"""The bulk append that importers emit into.

An importer always emits its whole log. What the store already has is only checksummed; the rest is counted and
compressed on worker threads and committed in batches, each of which leaves the session valid and resumable.
"""

from __future__ import annotations

import json
import zlib
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import Any

from recall_tui.records import Call, Draft, Kind, Session, Usage
from recall_tui.store import Store
from recall_tui.store.appender import Appender, Content, appending
from recall_tui.text import decode, to_bytes

_THREADS = 2
_FIRST_BATCH_SIZE = 50_000  # Small, so that a screen soon has something to show. Later ones double.
_BATCH_SIZE = 2_000_000
_ENTRY_SIZE = 1_000  # What an entry adds to a batch beyond its text, so that tiny ones fill a batch too.


class Diverged(Exception):
    """What was emitted does not begin with what is stored. Emit it again with `rebuild`."""


@dataclass(frozen=True, slots=True)
class _Output:
    data: bytes
    tool: str
    turn: int


@dataclass(frozen=True, slots=True)
class _Record:
    kind: str
    data: Any
    key: str
    at: str


_Item = Draft | Call | _Output | _Record


@dataclass(slots=True)
class _Entry:
    log: BulkLog
    item: _Item
    pos: int
    digest: int
    content: Content | None = None


class BulkLog:
    """One session's log, emitted from its start."""

    def __init__(self, writer: BulkWriter | None, session: Session) -> None:
        """Without a writer, all that is emitted is discarded."""
        self.session = session
        """As it was stored before this import."""
        self.details: dict[str, str] = {}
        """Columns of the session to set, such as its title, project and model."""
        self.turns = 0
        self._writer = writer
        self._pos = self._calls = self._digest = 0
        self._usage: dict[int, Usage | None] = {}

    def turn(self, draft: Draft) -> int:
        """Append a turn and return its seq. A tool result over the threshold also becomes an output."""
        facts = (draft.role, str(draft.kind), draft.name, draft.tool_call_id, draft.pair, draft.call, draft.flags)
        self._emit(draft, (*facts, draft.extra, draft.at), to_bytes(draft.content))
        self._happened(draft.at)
        self.turns += 1
        return self.turns

    def call(self, call: Call) -> int:
        """Append a call, just before the first turn that it produced, and return its number."""
        self._calls += 1
        self._usage[self._calls] = call.usage
        self._emit(call, (call.id, call.model, call.context, call.copied, call.extra, call.at))
        if call.model:
            self.details["model"] = call.model
        return self._calls

    def set_usage(self, number: int, usage: Usage) -> None:
        """Replace a call's usage. It can arrive after the call was stored, so it is not part of the checksum."""
        self._usage[number] = usage

    def record(self, kind: str, data: Any, key: str = "", at: str = "") -> None:
        self._emit(_Record(kind, data, key, at), (kind, key, at), json.dumps(data).encode())

    def output(self, data: bytes, *, tool: str, turn: int) -> None:
        """Append a file's bytes as an output that belongs to a turn but is not its content."""
        self._emit(_Output(data, tool, turn), (tool, turn), data)

    def _happened(self, at: str) -> None:
        if at:
            self.details["created_at"] = min(at, self.details.get("created_at", at))
            self.details["updated_at"] = max(at, self.details.get("updated_at", at))

    def _emit(self, item: _Item, facts: tuple[Any, ...], data: bytes = b"") -> None:
        self._pos += 1
        self._digest = zlib.crc32(data, zlib.crc32(ascii(facts).encode(), self._digest))
        if self._writer is None:
            return
        if self._pos > self.session.pos:
            self._writer._add(_Entry(self, item, self._pos, self._digest), len(data))
        elif self._pos == self.session.pos and self._digest != self.session.digest:
            raise Diverged

    def _write(self, store: Store, entries: list[_Entry], threshold: int, *, complete: bool) -> None:
        with appending(store, self.session.key) as log:
            if entries and log.pos != entries[0].pos - 1:
                raise Diverged
            self._complete_calls(store, log.calls)
            for entry in entries:
                self._append(log, entry, threshold)
                log.details["digest"] = entry.digest
            log.details |= self.details | {"incomplete": not complete}

    def _append(self, log: Appender, entry: _Entry, threshold: int) -> None:
        match entry.item, entry.content:
            case Draft() as draft, Content() as content:
                log.turn(draft, content, offload=draft.kind == Kind.TOOL_RESULT and content.tokens > threshold)
            case _Output() as output, Content() as content:
                log.output(content, tool=output.tool, turn=output.turn)
            case Call() as call, _:
                log.call(replace(call, usage=self._usage.pop(log.calls + 1)))
            case _Record() as record, _:
                log.record(record.kind, record.data, record.key, record.at)

    def _complete_calls(self, store: Store, stored: int) -> None:
        late = {number: self._usage.pop(number) for number in list(self._usage) if number <= stored}
        for call in store.calls.all(self.session.key, min(late)) if late else ():
            if late.get(call.number, call.usage) != call.usage:
                store.calls.put(self.session.key, replace(call, usage=late[call.number]))


class BulkWriter:
    """The batches of one import. Its sessions share them, so memory is bounded however many there are."""

    def __init__(self, store: Store, pool: ThreadPoolExecutor, threshold: int, rebuild: bool) -> None:
        self._store, self._pool, self._threshold, self._rebuild = store, pool, threshold, rebuild
        self._logs: list[BulkLog] = []
        self._filling: list[_Entry] = []
        self._size = 0
        self._batch_size = _FIRST_BATCH_SIZE
        self._preparing: list[_Entry] = []
        self._work: list[Future[None]] = []
        self._finishing = False

    def open(self, session: Session) -> BulkLog:
        if self._rebuild:
            with self._store.db.transaction():
                self._store.sessions.clear(session.key)
                self._store.sessions.update(session.key, title="", project="", model="", incomplete=True)
        self._logs.append(BulkLog(self, self._store.sessions.current(session.key)))
        return self._logs[-1]

    def _add(self, entry: _Entry, size: int) -> None:
        self._filling.append(entry)
        self._size += size + _ENTRY_SIZE
        if self._size >= self._batch_size:
            self._batch_size = min(2 * self._batch_size, _BATCH_SIZE)
            self._advance()

    def _advance(self) -> None:
        """Start preparing the batch that was filling, and meanwhile commit the one before it."""
        ready, work = self._preparing, self._work
        self._preparing, self._filling, self._size = self._filling, [], 0
        shared = iter(self._preparing)  # Both threads draw from it, which balances uneven entries.
        self._work = [self._pool.submit(_prepare, shared) for _ in range(_THREADS)]
        for future in work:
            future.result()
        by_log: dict[BulkLog, list[_Entry]] = {}
        for entry in ready:
            by_log.setdefault(entry.log, []).append(entry)
        for log, entries in by_log.items():
            complete = self._finishing and entries[-1].pos == log._pos
            log._write(self._store, entries, self._threshold, complete=complete)

    def _finish(self) -> None:
        if any(log._pos < log.session.pos for log in self._logs):
            raise Diverged
        self._finishing = True
        while self._filling or self._preparing:
            self._advance()
        for log in self._logs:
            log._write(self._store, [], self._threshold, complete=True)


@contextmanager
def bulk_writing(store: Store, threshold: int, *, rebuild: bool = False) -> Iterator[BulkWriter]:
    """A writer whose last batches are committed when the block ends. With `rebuild`, sessions start empty."""
    with ThreadPoolExecutor(_THREADS, thread_name_prefix="import") as pool:
        writer = BulkWriter(store, pool, threshold, rebuild)
        yield writer
        writer._finish()


def _prepare(entries: Iterator[_Entry]) -> None:
    for entry in entries:
        if isinstance(entry.item, Draft):
            entry.content = Content.of(entry.item.content)
        elif isinstance(entry.item, _Output):
            entry.content = Content.of(decode(entry.item.data), entry.item.data)
