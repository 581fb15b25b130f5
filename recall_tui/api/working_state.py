"""Changing the working state. Every change appends a version."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import asdict, replace
from typing import Any

from recall_tui.api import checks
from recall_tui.api.writer import SessionWriter
from recall_tui.errors import RecallError
from recall_tui.records import WorkingState
from recall_tui.store import state

LIST_FIELDS = ("plan", "decisions", "open_questions")
FIELDS = ("goal", "plan", "progress", "focus", "decisions", "open_questions", "notes", "step")
_MAX_BYTES = 4 * 2**20


def update_state(writer: SessionWriter, fields: Mapping[str, Any], milestone: str | None = None) -> WorkingState:
    """A field that is None or absent is kept; "" or [] clears it."""
    for name in fields:
        checks.choice(name, "A field of the working state", FIELDS)
    changes = {name: _checked(name, value) for name, value in fields.items() if value is not None}
    if milestone is not None:
        changes["last_milestone"] = milestone
    with writer.appending() as log:
        old = state.working_state(writer.store, writer.key) or WorkingState()
        new = replace(
            old,
            version=old.version + 1,
            turn_seq=log.turns,
            action_seq=state.last_action_seq(writer.store, writer.key),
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
    if not isinstance(value, Sequence):
        raise RecallError(f"{name} must be a list of str, not {type(value).__name__}.")
    return tuple(checks.text(item, f"An item of {name}", _MAX_BYTES) for item in value)
