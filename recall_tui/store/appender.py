"""Appending to a session's log. A write only counts, compresses and commits."""

from __future__ import annotations

import itertools
import json
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from recall_tui import tokens
from recall_tui.checks import check_size
from recall_tui.errors import RecallError
from recall_tui.records import Call, Draft, LogTurn, StoredOutput
from recall_tui.store.blobs import Packed, pack
from recall_tui.store.turns import turn_from_row
from recall_tui.text import from_bytes, one_line, timestamp, to_bytes, well_formed

if TYPE_CHECKING:
    from recall_tui.store import Store

_INLINE_BYTES = 700  # Keeps a turn's row inside one database page.
_HEAD_BYTES = 400
_SUMMARY_BYTES = 200
# A turn's weight is about what it takes in a window: its heading, and for an output its descriptor.
_HEADING_WEIGHT = 6
_OUTPUT_WEIGHT = 600


@dataclass(frozen=True, slots=True)
class Content:
    """Text that has been counted and compressed, ahead of the transaction that stores it."""

    head: bytes
    chars: int
    tokens: int
    packed: Packed | None  # None when `head` is all of it.
    original: Packed | None

    @classmethod
    def of(cls, text: str, original: bytes | None = None) -> Content:
        check_size(len(text))
        data = to_bytes(text)
        packed = pack(data) if len(data) > _INLINE_BYTES else None
        return cls(
            head=_whole_characters(data, _HEAD_BYTES) if packed else data,
            chars=len(text),
            tokens=tokens.count(text),
            packed=packed,
            original=pack(original) if original is not None and original != data else None,
        )


def start_of(text: str, size: int = _HEAD_BYTES) -> str:
    """At most `size` bytes of `text`."""
    return from_bytes(_whole_characters(to_bytes(text[: size + 1]), size))


def _whole_characters(data: bytes, size: int) -> bytes:
    while size < len(data) and data[size] & 0xC0 == 0x80:
        size -= 1
    return data[:size]


@contextmanager
def appending(store: Store, key: int, *, epoch: int | None = None, durable: bool = False) -> Iterator[Appender]:
    """One transaction on a session's log. With an `epoch`, it fails unless that lease is still the newest."""
    with store.db.transaction(durable=durable):
        log = Appender(store, key)
        if epoch is not None and log.session.epoch != epoch:
            raise RecallError(
                f"The lease on {log.session.id!r} passed to {log.session.holder}. Resume it again.", code="lease_lost"
            )
        yield log
        log.finish()


class Appender:
    def __init__(self, store: Store, key: int) -> None:
        self._store = store
        self.session = session = store.sessions.current(key)
        self.now = timestamp()
        self.pos, self.turns, self.calls = session.pos, session.turns, session.calls
        self._weight, self._outputs = session.weight, session.outputs
        self.details: dict[str, Any] = {}
        """Other columns of the session to set when the transaction ends."""

    def turn(self, draft: Draft, content: Content, *, offload: bool = False) -> LogTurn:
        """Append a turn, which takes one position. With `offload`, its content is also an output."""
        seq = self.turns + 1
        ref = self.next_ref() if offload else ""
        at = draft.at or self.now
        self.pos += 1
        if offload:
            self._insert_output(ref, content, draft.name, "", seq, at)
        row = (
            *(self.session.key, seq, self.pos, draft.role, str(draft.kind), well_formed(draft.name), content.head),
            self._store.blobs.put(content.packed) if content.packed else None,
            *(content.chars, content.tokens, self._weight, draft.call, well_formed(draft.tool_call_id), draft.pair),
            *(draft.flags, ref, well_formed(draft.message_id), well_formed(draft.brief)),
            json.dumps(draft.extra) if draft.extra else None,
            at,
        )
        self._store.db.insert("turns", row)
        turn = turn_from_row(row)
        self.turns = seq
        self._weight += _HEADING_WEIGHT + (min(content.tokens, _OUTPUT_WEIGHT) if offload else content.tokens)
        if turn.is_request and turn.role == "user" and not (self.session.title or self.details.get("title")):
            self.details["title"] = one_line(turn.head, 120)
        return turn

    def output(self, content: Content, *, tool: str, summary: str = "", ref: str = "", turn: int = 0) -> StoredOutput:
        """Append an output that is not a turn's content. A ref that exists gets a new version."""
        self.pos += 1
        return self._insert_output(ref or self.next_ref(turn), content, tool, summary, turn, self.now)

    def call(self, call: Call) -> Call:
        """Append a call, giving it its number and place."""
        self.pos += 1
        self.calls += 1
        call = replace(call, number=self.calls, pos=self.pos, turn_seq=self.turns, at=call.at or self.now)
        self._store.calls.put(self.session.key, call)
        if call.model:
            self.details["model"] = call.model
        return call

    def record(self, kind: str, data: Any, key: str = "", at: str = "") -> None:
        self.pos += 1
        row = (self.session.key, self.pos, kind, well_formed(key), self.turns, json.dumps(data), at or self.now)
        self._store.db.insert("records", row)

    def next_ref(self, turn: int = 0) -> str:
        refs = (f"out-{turn or self.turns + 1}-{n}" for n in itertools.count(1))
        return next(ref for ref in refs if self._store.outputs.get(self.session.key, ref) is None)

    def finish(self) -> None:
        counters = {"pos": self.pos, "turns": self.turns, "weight": self._weight, "calls": self.calls}
        changes = counters | {"outputs": self._outputs, "updated_at": self.now} if self.pos > self.session.pos else {}
        if changes or self.details:
            self._store.sessions.update(self.session.key, **changes | self.details)

    def _insert_output(self, ref: str, content: Content, tool: str, summary: str, turn: int, at: str) -> StoredOutput:
        if not summary:
            cut = content.packed is not None or len(content.head) > _SUMMARY_BYTES
            summary = from_bytes(_whole_characters(content.head, _SUMMARY_BYTES)) + ("..." if cut else "")
        self._outputs += self._store.outputs.get(self.session.key, ref) is None
        blobs = self._store.blobs
        blob = blobs.put(content.packed or pack(content.head))
        original = blobs.put(content.original) if content.original else None
        row = (ref, self.pos, turn, well_formed(tool), well_formed(summary), content.tokens, blob, original, at)
        self._store.db.insert("outputs", (self.session.key, *row, self._outputs))
        return StoredOutput(*row)
