"""The holder of one session's lease: it appends to the log, and builds the next window from it."""

from __future__ import annotations

import os
import secrets
from contextlib import AbstractContextManager
from dataclasses import replace
from datetime import datetime
from typing import Any

from recall_tui.errors import RecallError
from recall_tui.memory.views import memory_line, relevant
from recall_tui.offload.shapes import is_binary
from recall_tui.records import Draft, Flag, Kind, LogTurn, Session, WorkingState
from recall_tui.records.log import NATIVE
from recall_tui.records.memory import Belief
from recall_tui.session.core import Core
from recall_tui.session.log import SessionLog
from recall_tui.store import state
from recall_tui.store.appender import Appender, Content, appending
from recall_tui.store.leases import Lease
from recall_tui.text import well_formed
from recall_tui.window import History, Policy, Window, build_window


def new_session_id(prefix: str) -> str:
    return f"{prefix}-{datetime.now():%m%d-%H%M}-{secrets.token_hex(2)}"


def new_session(core: Core) -> Session:
    return core.store.sessions.ensure(new_session_id("agent"), NATIVE, project=well_formed(os.getcwd()))


class AgentRecorder:
    def __init__(self, core: Core, session: Session, policy: Policy, holder: str | None = None) -> None:
        if session.imported:
            raise RecallError(f"{session.id} mirrors an imported log, so it cannot be written to. Fork it to go on.")
        self.core = core
        self.store = core.store
        self.key = session.key
        self.policy = policy
        self.lease = Lease(core.store, session.key, holder)
        self.log = SessionLog(core.store, core.files, session)

    @classmethod
    def open(cls, core: Core, session_id: str, policy: Policy, format: str = NATIVE, **details: Any) -> AgentRecorder:
        """Take the lease of a session, creating the session if need be."""
        recorder = cls(core, core.store.sessions.ensure(session_id, format, **details), policy)
        recorder.lease.require()
        return recorder

    @property
    def session(self) -> Session:
        return self.log.session

    def appending(self, *, durable: bool = False) -> AbstractContextManager[Appender]:
        if not self.lease.epoch:
            raise RecallError(f"The lease on {self.session.id!r} is not held. Call acquire().", code="lease_not_held")
        return appending(self.store, self.key, epoch=self.lease.epoch, durable=durable)

    def over_threshold(self, content: Content, threshold: int | None = None) -> bool:
        return 0 <= (self.policy.threshold if threshold is None else threshold) < content.tokens

    def add_turn(self, draft: Draft, original: bytes | None = None) -> LogTurn:
        """Append a turn. A tool result over the threshold becomes an output."""
        return self.append_turn(*self.prepare_turn(draft, original))

    def prepare_turn(self, draft: Draft, original: bytes | None = None) -> tuple[Draft, Content]:
        """The slow half of `add_turn`, to do before a transaction."""
        if original is not None and is_binary(draft.content):
            draft = replace(draft, flags=draft.flags | Flag.BINARY)
        return draft, Content.of(draft.content, original)

    def append_turn(self, draft: Draft, content: Content) -> LogTurn:
        is_result = draft.kind == Kind.TOOL_RESULT and not draft.flags & Flag.PAGE
        offload = is_result and (self.over_threshold(content) or bool(content.original))
        with self.appending() as log:
            return log.turn(draft, content, offload=offload)

    def note(self, kind: str, data: Any, key: str = "") -> None:
        """Append a record unless the same one is already in force."""
        if self.store.records.latest(self.key, kind, key) != data:
            with self.appending() as log:
                log.record(kind, data, key)

    def history(self) -> tuple[History, list[Belief]]:
        """The session now, and the memories that it selects.

        What a window takes from outside the log is appended first, so that the window can be built again later.
        """
        now = state.working_state(self.store, self.key) or WorkingState()
        beliefs, count = relevant(self.store, " ".join((now.focus, *now.open_questions)).strip() or now.goal)
        lines = [memory_line(belief) for belief in beliefs]
        if not self.lease.epoch:
            history = self.log.now()
            history.notes = replace(history.notes, memories=tuple(lines), memory_count=count)
            return history, beliefs
        self.log.append = self.note
        self.note("policy", self.policy.as_json())
        self.note("memories", {"lines": lines, "count": count} if count else None)
        return self.log.now(), beliefs

    def window(self) -> Window:
        return build_window(self.history()[0], self.policy)

    def close(self) -> None:
        self.lease.release()
