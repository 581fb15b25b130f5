"""Frozen records that every layer shares."""

from recall_tui.records.log import (
    LATEST,
    Call,
    Draft,
    Flag,
    Kind,
    LoggedQuery,
    LogTurn,
    Record,
    Session,
    StoredOutput,
    Usage,
)
from recall_tui.records.state import (
    Action,
    ActionEnd,
    Output,
    OutputRef,
    Pointer,
    ReconcileReport,
    Turn,
    WorkingState,
)

__all__ = [
    "LATEST",
    "Action",
    "ActionEnd",
    "Call",
    "Draft",
    "Flag",
    "Kind",
    "LogTurn",
    "LoggedQuery",
    "Output",
    "OutputRef",
    "Pointer",
    "ReconcileReport",
    "Record",
    "Session",
    "StoredOutput",
    "Turn",
    "Usage",
    "WorkingState",
]
