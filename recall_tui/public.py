"""Every name that `recall_tui` exports. Anything that is not listed here is internal."""

from recall_tui.api.agent import ResumedAgent
from recall_tui.api.client import Client, Database
from recall_tui.api.context import ResumeContext
from recall_tui.errors import RecallError
from recall_tui.records import Action, ActionEnd, Output, OutputRef, Pointer, ReconcileReport, Turn, WorkingState
from recall_tui.records.memory import (
    Belief,
    Change,
    Earlier,
    Event,
    ExtractionResult,
    Memory,
    PriorValue,
    Remembered,
    RememberResult,
    Step,
    TextResult,
    Timeline,
)
from recall_tui.session.offloading import Offloaded

__all__ = [
    "Action",
    "ActionEnd",
    "Belief",
    "Change",
    "Client",
    "Database",
    "Earlier",
    "Event",
    "ExtractionResult",
    "Memory",
    "Offloaded",
    "Output",
    "OutputRef",
    "Pointer",
    "PriorValue",
    "RecallError",
    "ReconcileReport",
    "RememberResult",
    "Remembered",
    "ResumeContext",
    "ResumedAgent",
    "Step",
    "TextResult",
    "Timeline",
    "Turn",
    "WorkingState",
]
