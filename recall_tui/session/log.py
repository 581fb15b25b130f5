"""Reading one session for windows, and remembering the blocks made from it."""

from __future__ import annotations

import hashlib
from collections.abc import Callable, Hashable
from dataclasses import asdict
from typing import Any, TypeVar

from recall_tui.offload import Descriptor, Files, Source
from recall_tui.offload.saved import offer_saved
from recall_tui.records import LATEST, Call, LogTurn, Session
from recall_tui.records.log import PROXIED
from recall_tui.store import Store
from recall_tui.text import to_bytes
from recall_tui.window.history import History, ListedHistory, StoredHistory

T = TypeVar("T")

_REMEMBERED = 20_000


class SessionLog:
    """Valid while the session only grows. Make another if it is rebuilt from a replaced file."""

    def __init__(self, store: Store, files: Files, session: Session) -> None:
        self.store = store
        self.files = files
        self.session = session
        self.append: Callable[[str, Any, str], None] | None = None
        """How a writer appends a record of some kind, data and key, so that descriptors are kept when first used."""
        self._made: dict[Hashable, Any] = {}
        self._turns: list[LogTurn] = []

    def now(self) -> History:
        self.session = self.store.sessions.current(self.session.key)
        if self.session.imported and self.session.turns:
            return self.after(self.turns()[-1])
        return StoredHistory(self, self.session.turns, LATEST)

    def before(self, call: Call) -> History:
        """The session as it was when this call was made."""
        if call.context is not None:
            return ListedHistory(self, self.context(call), call.extra.get("cleared", ()))
        return StoredHistory(self, call.turn_seq, call.pos)

    def after(self, turn: LogTurn) -> History:
        """The session as it was when this turn had just been recorded."""
        if not self.session.imported and turn.seq > self.session.forked_at:
            return StoredHistory(self, turn.seq, turn.pos)
        return self._listed_after(turn) or StoredHistory(self, turn.seq, turn.pos)

    def turns(self) -> list[LogTurn]:
        """Every turn, so that turn N is at index N - 1. Only new ones are read."""
        self._turns[len(self._turns) :] = self.store.turns.between(self.session.key, len(self._turns) + 1)
        return self._turns

    def context(self, call: Call) -> list[LogTurn]:
        """The turns that an imported call had in its prompt."""
        turns = self._turns if len(self._turns) >= call.turn_seq else self.turns()
        return [turn for first, last in call.context or () for turn in turns[first - 1 : last]]

    def text(self, turn: LogTurn) -> str:
        return self.store.turns.text(turn)

    def source(self, turn: LogTurn) -> Source:
        blob = turn.blob
        digest = hashlib.sha256(to_bytes(turn.head)).hexdigest() if blob is None else self.store.blobs.digest(blob)
        return Source(turn.ref, turn.name or turn.role, digest, lambda: self.text(turn), self.files, turn.tokens)

    def kept_descriptor(
        self, turn: LogTurn, size: str, point: int, describe: Callable[[Source], Descriptor]
    ) -> str | None:
        """The descriptor as a writer first used it. It can hold saved recipes, which come from outside the log."""
        if self.session.imported:
            return None
        if self.session.format == PROXIED:  # It is written just after its turn.
            size, point = "given", LATEST
        key = f"{turn.seq}:{size}"
        kept = self.store.records.latest(self.session.key, "descriptor", key, point)
        if kept is None and self.append and point == LATEST:
            source = self.source(turn)
            if offered := offer_saved(source):
                self.append("recipes", offered, turn.ref)
            kept = asdict(describe(source))
            self.append("descriptor", kept, key)
        return kept["text"] if kept else None

    def made(self, key: Hashable, make: Callable[[], T]) -> T:
        """What `make` gives, computed once for each key."""
        value: T | None = self._made.get(key)
        if value is None:
            if len(self._made) >= _REMEMBERED:
                self._made.clear()
            value = self._made[key] = make()
        return value

    def _listed_after(self, turn: LogTurn) -> History | None:
        """Only an imported call knows which branch a turn is on, so borrow the context of the nearest one."""
        calls = [call for call in self.store.calls.all(self.session.key) if call.context is not None]
        for call in calls:
            if call.turn_seq >= turn.seq and any(first <= turn.seq <= last for first, last in call.context or ()):
                context = self.context(call)
                return ListedHistory(self, context[: [each.seq for each in context].index(turn.seq) + 1])
        earlier = next((call for call in reversed(calls) if call.turn_seq < turn.seq), None)
        if earlier is None:
            return None
        return ListedHistory(self, self.context(earlier) + self.turns()[earlier.turn_seq : turn.seq])
