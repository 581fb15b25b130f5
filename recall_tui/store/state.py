"""Working state, pointers and actions, as they stood at a point in the log."""

from __future__ import annotations

from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from recall_tui.records import LATEST, Action, Pointer, WorkingState

if TYPE_CHECKING:
    from recall_tui.store import Store
    from recall_tui.store.appender import Appender


def working_state(store: Store, session: int, point: int = LATEST) -> WorkingState | None:
    return next(iter(working_states(store, session, 1, point)), None)


def working_states(store: Store, session: int, limit: int, point: int = LATEST) -> list[WorkingState]:
    """Newest first."""
    return [
        WorkingState(**_frozen(record.data))
        for record in store.records.versions(session, "state", point=point, limit=limit)
    ]


def pointers(store: Store, session: int, point: int = LATEST) -> tuple[Pointer, ...]:
    """By name. A record with no data is a removal."""
    return tuple(
        Pointer(**record.data) for record in store.records.latest_by_key(session, "pointer", point) if record.data
    )


def action(store: Store, session: int, seq: int, point: int = LATEST) -> Action | None:
    data = store.records.latest(session, "action", str(seq), point)
    return Action(**data) if data else None


def open_actions(store: Store, session: int, point: int = LATEST) -> tuple[Action, ...]:
    """Oldest first."""
    return tuple(filter(None, (action(store, session, seq, point) for seq in _ledger(store, session, point)["open"])))


def last_action_seq(store: Store, session: int, point: int = LATEST) -> int:
    return int(_ledger(store, session, point)["last"])


def append_action(store: Store, log: Appender, changed: Action) -> None:
    """Append a version of an action, and the ledger that spares a resume from reading every action."""
    ledger = _ledger(store, log.session.key)
    still_open = set(ledger["open"]) - {changed.seq} | ({changed.seq} if changed.open else set())
    log.record("action", asdict(changed), str(changed.seq))
    log.record("ledger", {"open": sorted(still_open), "last": max(ledger["last"], changed.seq)})


def _frozen(data: dict[str, Any]) -> dict[str, Any]:
    return {name: tuple(value) if isinstance(value, list) else value for name, value in data.items()}


def _ledger(store: Store, session: int, point: int = LATEST) -> Any:
    return store.records.latest(session, "ledger", point=point) or {"open": [], "last": 0}
