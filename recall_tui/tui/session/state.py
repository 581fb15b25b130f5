"""The State and Memory tabs."""

from __future__ import annotations

from contextlib import closing
from dataclasses import dataclass
from typing import TYPE_CHECKING

from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import TextArea

from recall_tui.errors import RecallError
from recall_tui.memory.beliefs import sentence
from recall_tui.records import Session, WorkingState
from recall_tui.records.memory import Belief, Event
from recall_tui.session.agent_recorder import AgentRecorder
from recall_tui.session.working_state import FIELDS, LIST_FIELDS, update_state
from recall_tui.text import harmless, one_line
from recall_tui.tui.look import MUTED, plain, when
from recall_tui.tui.widgets.dialogs import Dialog
from recall_tui.tui.widgets.rows import Cell, Column, Rows
from recall_tui.window.history import Notes

if TYPE_CHECKING:
    from recall_tui.tui.session.screen import SessionScreen


@dataclass(frozen=True)
class Fact:
    """A row of either tab."""

    label: str
    text: str
    style: str = MUTED
    field: str = ""  # The field of the working state that it shows, if it can be edited.
    session: Session | None = None  # The subagent that it names.


def fact_list(empty: str, *, id: str) -> Rows[Fact]:
    def cells(fact: Fact) -> list[Cell]:
        return [plain(fact.label, fact.style), one_line(fact.text.replace("\n", " · "))]

    return Rows((Column(width=10), Column()), cells, empty=empty, id=id)


def state_facts(notes: Notes) -> list[Fact]:
    state = notes.state or WorkingState()
    facts = [
        Fact(action.status, f"action {action.seq}, {action.class_}: {action.tool} {action.args}", "$text-error")
        for action in notes.actions
    ]
    facts += [Fact(name.removeprefix("open_"), field_text(state, name), field=name) for name in FIELDS]
    facts += [Fact("milestone", state.last_milestone)] * bool(state.last_milestone)
    for pointer in notes.pointers:
        fields = " ".join(f"{name}={value}" for name, value in pointer.fields.items())
        facts.append(Fact("pointer", f"{pointer.name} ({pointer.type}) {fields} {pointer.note}", "$text-accent"))
    return facts


def memory_facts(memories: list[tuple[Belief | None, list[Event]]]) -> list[Fact]:
    facts = []
    for belief, past in memories:
        shown = belief or past[0]
        text = sentence(shown.subject, shown.predicate, shown.value)
        facts.append(Fact(when(belief.observed_at)[:10], text) if belief else Fact("forgotten", text, "$text-error"))
        for event in reversed(past):
            value = "everything" if event.value is None else event.value
            facts.append(
                Fact(
                    "└ forgot" if event.retraction else "└ was", f"{value} ({when(event.observed_at)})", "$text-warning"
                )
            )
    return facts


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


async def edit(screen: SessionScreen, name: str) -> None:
    """It is always the newest state that is edited, whichever moment is on show."""
    newest = (await screen.in_thread(screen.inspection.log.now)).notes.state or WorkingState()
    title = f"Working state: {name}" + (", one to a line" if name in LIST_FIELDS else "")
    if (text := await screen.app.push_screen_wait(EditDialog(title, field_text(newest, name)))) is not None:
        set_field(screen, name, text)
        screen.turns.move_to(len(screen.turns.items))


def set_field(screen: SessionScreen, name: str, text: str) -> None:
    with closing(AgentRecorder.open(screen.core, screen.snapshot.session.id, screen.core.policy())) as recorder:
        update_state(recorder, {name: field_value(name, text)})
