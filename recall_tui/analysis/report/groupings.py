"""What a report can rank by."""

OF_RESULTS = ("tool", "server", "command", "file")
GROUPINGS = (*OF_RESULTS, "project", "model", "day", "session")

REST = "rest"
"""Holds all that is not a tool's result, and under each grouping's own name the results that it does not cover."""
