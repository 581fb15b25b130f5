"""Every name that `recall_tui` exports. Anything that is not listed here is internal."""

from recall_tui.api.agent import ResumeContext, ResumedAgent
from recall_tui.api.client import Client
from recall_tui.errors import RecallError
from recall_tui.records import Output, OutputRef, Turn, WorkingState

__all__ = ["Client", "Output", "OutputRef", "RecallError", "ResumeContext", "ResumedAgent", "Turn", "WorkingState"]
