"""The mask, for the agent's modules. It is defined in `recall_tui.redaction`."""

from recall_tui.redaction import MASK

__all__ = ["MASK"]
