"""The tools with which a model reads an offloaded output, one bounded page at a time."""

from recall_tui.extract.fetch import FETCH_OUTPUT
from recall_tui.extract.filtering import LRO_EXTRACT
from recall_tui.extract.tool import PAGE_TOKENS, Outputs, Page, Tool

TOOLS: tuple[Tool, ...] = (LRO_EXTRACT, FETCH_OUTPUT)

__all__ = ["PAGE_TOKENS", "TOOLS", "Outputs", "Page", "Tool"]
