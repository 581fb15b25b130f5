"""Changing the working state and the pointers. Every change appends a version."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

from recall_tui import checks
from recall_tui.errors import RecallError
from recall_tui.records import Pointer, WorkingState
from recall_tui.session import state
from recall_tui.session.agent_recorder import AgentRecorder
from recall_tui.text import timestamp

LIST_FIELDS = ("plan", "decisions", "open_questions")
FIELDS = ("goal", "plan", "progress", "focus", "decisions", "open_questions", "notes", "step")
POINTER_FIELDS = {
    "git_ref": ("sha", "branch"),
    "object": ("uri",),
    "env": ("image", "lockfile_hash", "setup"),
    "external": ("id", "url"),
    "process": ("command",),
}
_MAX_BYTES = 4 * 2**20


def update_state(recorder: AgentRecorder, fields: Mapping[str, Any], milestone: str | None = None) -> WorkingState:
    """Append a new version of the state. A field that is None or absent is kept; "" or [] clears it."""
    for name in fields:
        checks.choice(name, "A field of the working state", FIELDS)
    changes = {name: _checked(name, value) for name, value in fields.items() if value is not None}
    if milestone is not None:
        changes["last_milestone"] = milestone
    with recorder.batch():
        old = recorder.log.latest(WorkingState) or WorkingState()
        new = replace(
            old,
            version=old.version + 1,
            turn_seq=recorder.log.refresh().turns,
            action_seq=state.tally(recorder.store, recorder.key).last,
            updated_at=timestamp(),
            **changes,
        )
        recorder.add_record(new)
    return new


def _checked(name: str, value: Any) -> Any:
    if name == "step":
        return checks.integer(value, name, signed=True)
    if name not in LIST_FIELDS:
        return checks.text(value, name, _MAX_BYTES)
    if isinstance(value, str):  # One item, not one for each character.
        value = [value] if value else []
    if not isinstance(value, Iterable):
        raise RecallError(f"{name} must be a list of str, not {type(value).__name__}.")
    return tuple(checks.text(item, f"An item of {name}", _MAX_BYTES) for item in value)


def set_pointer(recorder: AgentRecorder, name: str, type: str, fields: Mapping[str, str], note: str) -> Pointer:
    needed = POINTER_FIELDS[checks.choice(type, "A pointer's type", POINTER_FIELDS)]
    if not isinstance(fields, Mapping):
        raise RecallError("A pointer's fields must be a mapping of str to str.")
    checked = {
        checks.text(key, "A field's name"): checks.text(value, f"The field {key!r}", _MAX_BYTES)
        for key, value in fields.items()
    }
    if not any(checked.get(key) for key in needed):
        raise RecallError(f"A pointer of type {type} needs one of these fields: {', '.join(needed)}.")
    pointer = Pointer(checks.name(name, "A pointer's name"), type, checked, note, timestamp())
    recorder.add_record(pointer)
    return pointer


def remove_pointer(recorder: AgentRecorder, name: str) -> None:
    with recorder.batch():
        recorder.withdraw(Pointer, checks.name(name, "A pointer's name"))
