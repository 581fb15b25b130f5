"""The handle on one agent's session."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from recall_tui.api import checks, refs
from recall_tui.api.working_state import update_state
from recall_tui.api.writer import SessionWriter
from recall_tui.errors import RecallError
from recall_tui.records import Draft, Kind, LogTurn, Output, Turn, WorkingState
from recall_tui.store.appender import Content, start_of

if TYPE_CHECKING:
    from recall_tui.api.client import Client

ROLES = ("system", "user", "assistant", "tool")


@dataclass(frozen=True)
class ResumeContext:
    agent_id: str
    fresh: bool
    briefing: str
    omitted: Mapping[str, int] = field(default_factory=dict)
    turn_seq: int = 0
    token_budget: int = 0
    tokens: int = 0


class ResumedAgent:
    def __init__(self, client: Client, writer: SessionWriter) -> None:
        self.client = client
        self.agent_id = writer.session.id
        self._open_writer: SessionWriter | None = writer
        self.refresh()

    def refresh(self) -> ResumeContext:
        writer = self._writer
        window = writer.window()
        session = writer.session
        self.context = ResumeContext(
            self.agent_id,
            writer.log.now().fresh,
            window.text,
            window.omitted,
            session.turns,
            writer.policy.budget,
            window.tokens,
        )
        return self.context

    def record_turn(self, role: str, content: str, name: str | None = None) -> Turn:
        writer = self._writer
        kind = Kind.TOOL_RESULT if checks.choice(role, "role", ROLES) == "tool" else Kind.MESSAGE
        draft = Draft(role, kind, checks.text(content, "content"), checks.optional_text(name, "name", 1024))
        counted = Content.of(content)
        with writer.appending() as log:
            return public_turn(writer, log.turn(draft, counted, offload=writer.over_threshold(counted)), content)

    def fetch_output(self, ref: str) -> Output:
        writer = self._writer
        target = refs.resolve(writer.core, checks.text(ref, "ref"), writer.session)
        return Output(ref, target.source.text, target.source.tool, target.summary, target.at)

    def update_working_state(self, **fields: Any) -> WorkingState:
        return update_state(self._writer, fields)

    def release(self) -> bool:
        writer, self._open_writer = self._open_writer, None
        if writer:
            writer.close()
        return writer is not None

    def __enter__(self) -> ResumedAgent:
        return self

    def __exit__(self, *_: object) -> None:
        self.release()

    @property
    def _writer(self) -> SessionWriter:
        if self._open_writer is None:
            raise RecallError(f"Agent {self.agent_id!r} was released. Resume it again.", code="closed")
        return self._open_writer


def public_turn(writer: SessionWriter, turn: LogTurn, content: str | None = None) -> Turn:
    if turn.output_ref:
        content = (
            f"{start_of(turn.head)}...\n[{turn.tokens} tokens in all; fetch_output({turn.output_ref!r}) returns them]"
        )
    elif content is None:
        content = writer.log.text(turn)
    return Turn(turn.seq, turn.role, content, turn.name, turn.output_ref, turn.message_id, turn.brief, turn.at)
