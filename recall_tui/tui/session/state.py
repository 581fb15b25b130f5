"""Editing the working state."""

from __future__ import annotations

from contextlib import closing

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import TextArea

from recall_tui.errors import RecallError
from recall_tui.records import WorkingState
from recall_tui.session.agent_recorder import AgentRecorder
from recall_tui.session.working_state import LIST_FIELDS, update_state
from recall_tui.text import harmless
from recall_tui.tui.session.context import SessionContext
from recall_tui.tui.widgets.dialogs import Dialog


def field_text(state: WorkingState, name: str) -> str:
    value = getattr(state, name)
    return "\n".join(value) if name in LIST_FIELDS else str(value or "")


def field_value(name: str, text: str) -> object:
    if name in LIST_FIELDS:
        return [line.strip() for line in text.split("\n") if line.strip()]
    try:
        return int(text or 0) if name == "step" else text.strip()
    except ValueError:
        raise RecallError("The step is a whole number. Nothing was changed.") from None


class EditDialog(Dialog[str]):
    DEFAULT_CSS = "EditDialog TextArea { height: 10; background: $surface; }"
    BINDINGS = [Binding("ctrl+s", "save", "Save")]

    def __init__(self, title: str, text: str) -> None:
        super().__init__()
        self._heading = title
        self._editor = TextArea(harmless(text), compact=True, highlight_cursor_line=False)

    def compose(self) -> ComposeResult:
        with self.frame(self._heading, "ctrl+s save · esc cancel"):
            yield self._editor

    def on_mount(self) -> None:
        self._editor.move_cursor(self._editor.document.end)

    def action_save(self) -> None:
        self.dismiss(self._editor.text)


async def edit(context: SessionContext, name: str) -> bool:
    """Edit a field of the newest state, whichever moment is on show, and say whether it was saved."""
    newest = (await context.jobs.in_thread(context.inspection.log.now)).notes.state or WorkingState()
    title = f"Working state: {name}" + (", one to a line" if name in LIST_FIELDS else "")
    if (text := await context.app.push_screen_wait(EditDialog(title, field_text(newest, name)))) is not None:
        set_field(context, name, text)
    return text is not None


def set_field(context: SessionContext, name: str, text: str) -> None:
    with closing(AgentRecorder.open(context.core, context.session.id, context.core.policy())) as recorder:
        update_state(recorder, {name: field_value(name, text)})
