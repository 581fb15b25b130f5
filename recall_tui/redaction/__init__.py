"""Masking secrets and user names in text. It cannot know every secret."""

from recall_tui.redaction.redactor import MASK, Redactor, describe

__all__ = ["MASK", "Redactor", "describe"]
