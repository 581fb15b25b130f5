"""What a model sees: one pure function of a session's log and a policy."""

from recall_tui.window.blocks import Block, Form, Window
from recall_tui.window.build import build_window
from recall_tui.window.history import History
from recall_tui.window.log import SessionLog
from recall_tui.window.policy import Policy
from recall_tui.window.recorded import recorded_window

__all__ = ["Block", "Form", "History", "Policy", "SessionLog", "Window", "build_window", "recorded_window"]
