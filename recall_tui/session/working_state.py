"""Changing the working state and the pointers. Every change appends a version."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import asdict, replace
from typing import Any

from recall_tui import checks
from recall_tui.errors import RecallError
from recall_tui.records import Pointer, WorkingState
from recall_tui.session.agent_recorder import AgentRecorder
from recall_tui.store import state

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
    """A field that is None or absent is kept; "" or [] clears it."""
    for name in fields:
        checks.choice(name, "A field of the working state", FIELDS)
    changes = {name: _checked(name, value) for name, value in fields.items() if value is not None}
    if milestone is not None:
        changes["last_milestone"] = milestone
    with recorder.appending() as log:
        old = state.working_state(recorder.store, recorder.key) or WorkingState()
        new = replace(
            old,
            version=old.version + 1,
            turn_seq=log.turns,
            action_seq=state.last_action_seq(recorder.store, recorder.key),
            updated_at=log.now,
            **changes,
        )
        log.record("state", asdict(new))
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
    with recorder.appending() as log:
        pointer = Pointer(checks.name(name, "A pointer's name"), type, checked, note, log.now)
        log.record("pointer", asdict(pointer), name)
    return pointer


def remove_pointer(recorder: AgentRecorder, name: str) -> None:
    with recorder.appending() as log:
        if recorder.store.records.latest(recorder.key, "pointer", checks.name(name, "A pointer's name")):
            log.record("pointer", None, name)
