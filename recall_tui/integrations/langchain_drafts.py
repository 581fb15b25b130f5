"""LangChain's messages as turns."""

from __future__ import annotations

import json
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, SystemMessage, ToolMessage

from recall_tui.records import Draft, Flag, Kind, Usage
from recall_tui.text import compact_json

_TIERS = ("priority", "flex")  # langchain-openai puts these before the names of its counts.


def drafts(message: BaseMessage, *, with_raw: bool = False) -> list[Draft]:
    text = str(message.text)
    if isinstance(message, ToolMessage):
        text = text or (compact_json(message.content) if is_data(message.content) else "")
        flags = Flag.of(error=message.status == "error")
        return [Draft("tool", Kind.TOOL_RESULT, text, message.name or "", message.tool_call_id, flags=flags)]
    if not isinstance(message, AIMessage):
        return [Draft("system" if isinstance(message, SystemMessage) else "user", Kind.MESSAGE, text or "(no text)")]
    made = [Draft("assistant", Kind.MESSAGE, text)] if text or not message.tool_calls else []
    for each in message.tool_calls:
        made.append(Draft("assistant", Kind.TOOL_CALL, compact_json(each["args"]), each["name"], each["id"] or ""))
    return [replace(made[0], raw=_raw(message)), *made[1:]] if with_raw else made


def _raw(reply: AIMessage) -> bytes | None:
    """Write what a provider needs back, such as signatures, for when the graph no longer has the message."""
    if isinstance(reply.content, str) and not any(reply.additional_kwargs.values()):
        return None
    kept = {"content": reply.content, "additional_kwargs": reply.additional_kwargs}
    try:
        return json.dumps(kept | {"response_metadata": reply.response_metadata}).encode()
    except (TypeError, ValueError):  # It holds objects, so it is rebuilt from its text and calls.
        return None


def is_data(content: Any) -> bool:
    """Tell records that a tool returned as a list from blocks such as images."""
    return isinstance(content, list) and not all(isinstance(item, dict) and "type" in item for item in content)


def usage(reply: AIMessage) -> Usage | None:
    if not (reported := reply.usage_metadata):
        return None
    details: dict[str, Any] = dict(reported.get("input_token_details", {}))
    tier = next((name for name in _TIERS if name in details), "")
    counts = {name.removeprefix(f"{tier}_"): count or 0 for name, count in details.items()}
    # Where langchain-anthropic has the writes by lifetime, it sets their total to 0.
    long = counts.get("ephemeral_1h_input_tokens", 0)
    written = counts.get("cache_creation") or counts.get("ephemeral_5m_input_tokens", 0) + long
    read = counts.get("cache_read", 0)
    return Usage(
        max(reported["input_tokens"] - read - written, 0), read, written, reported["output_tokens"], long, tier
    )
