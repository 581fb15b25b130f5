"""A session's totals."""

from __future__ import annotations

from typing import Any

from recall_tui.pricing import Catalog
from recall_tui.records import Compaction, Session, Skipped
from recall_tui.records.calls import peak
from recall_tui.store import Store


def session_stats(store: Store, session: Session, catalog: Catalog) -> dict[str, Any]:
    """Totals over all that the session logged, without its subagents. What is unknown is None, never zero."""
    calls = store.calls.all(session.key)
    usages = [call.usage for call in calls if call.usage]
    compactions = [each.record.micro for each in store.records.all(session.key, Compaction)]
    reported = {
        "input_tokens": sum(usage.input for usage in usages),
        "cache_read_tokens": sum(usage.cache_read for usage in usages),
        "cache_write_tokens": sum(usage.cache_write for usage in usages),
        "output_tokens": sum(usage.output for usage in usages),
        "prompt_tokens_total": sum(usage.prompt for usage in usages),
        "peak_context_tokens": peak(calls),
    }
    return {
        "turns": store.sessions.current(session.key).turns,
        "model_calls": len(calls),
        "model_calls_with_usage": len(usages),
        **store.turns.tool_totals(session.key),
        **(reported if usages else dict.fromkeys(reported)),
        "compactions": compactions.count(False),
        "microcompactions": compactions.count(True),
        "skipped_lines": store.records.count(session.key, Skipped),
        "cost": catalog.total(calls),
        "incomplete": bool(store.sessions.current(session.key).incomplete),
    }
