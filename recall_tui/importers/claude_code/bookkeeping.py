"""The rows that Claude Code writes for itself. None of them is a turn."""

from __future__ import annotations

from recall_tui.importers.claude_code.request_rows import REQUEST_ROWS
from recall_tui.wire.shapes import Row, string

BOOKKEEPING = frozenset(
    {
        *REQUEST_ROWS,
        *("api-request-route", "api-request-resumed", "atis-latch", "tools-used", "call-started", "progress"),
        *("file-history-snapshot", "file-history-delta", "attribution-snapshot", "queue-operation", "last-prompt"),
        *("mode", "permission-mode", "agent-name", "agent-color", "agent-setting", "tag", "pr-link", "frame-link"),
        *("worktree-state", "bridge-session", "artifact-autoreact-ledger", "artifact-comment-monitor"),
    }
)
_SYSTEM_BOOKKEEPING = frozenset(
    {"turn_duration", "stop_hook_summary", "bridge_status", "local_command", "away_summary", "informational"}
)


def is_bookkeeping(row: Row) -> bool:
    """Tell whether a row that made no turn is of a known type."""
    kind = string(row.get("type"))
    if kind == "system":
        return string(row.get("subtype")) in _SYSTEM_BOOKKEEPING
    return kind in BOOKKEEPING or kind == "attachment"
