"""OpenAI's Responses protocol, whose history is a flat list of items."""

from __future__ import annotations

from typing import Any

from recall_tui.records import Draft, Flag, Kind, Usage
from recall_tui.wire.content import arguments, content_draft, inclusive_usage, raw, without
from recall_tui.wire.neutral import CacheRules
from recall_tui.wire.shapes import BadRow, count, mapping, string

CACHE = CacheRules(minutes=30)  # From GPT-5.6.

_ROLES = {"user": "user", "assistant": "assistant", "developer": "system", "system": "system"}


def drafts(message: Any, at: str = "") -> list[Draft]:
    """Decode an item as one turn, or as none if its type is unknown."""
    item = mapping(message)
    kind, call_id = string(item.get("type")), string(item.get("call_id"))
    match kind:
        case "message":
            if not (role := _ROLES.get(string(item.get("role")))):
                raise BadRow("a message has no known role")
            rest = without(item, "content", "role") if role == item["role"] else without(item, "content")
            return [content_draft(role, Kind.MESSAGE, item.get("content"), rest, at=at)]
        case "reasoning":
            key = "content" if item.get("content") else "summary"
            return [content_draft("assistant", Kind.REASONING, item.get(key), without(item, key), at=at)]
        case "compaction" | "compaction_summary":  # Its text is encrypted.
            return [Draft("user", Kind.SUMMARY, "", at=at, raw=raw(item))]
        case "function_call" | "custom_tool_call" | "local_shell_call" | "web_search_call":
            key = next((key for key in ("arguments", "input", "action") if key in item), "")
            text, name = arguments(item.get(key)), string(item.get("name")) or kind
            flags, kept = Flag.ECHO if kind == "web_search_call" else 0, raw(item, key, "name", "call_id")
            return [Draft("assistant", Kind.TOOL_CALL, text, name, call_id, flags=flags, at=at, raw=kept)]
        case "function_call_output" | "custom_tool_call_output":
            rest = without(item, "output", "call_id")
            return [content_draft("tool", Kind.TOOL_RESULT, item.get("output"), rest, tool_call_id=call_id, at=at)]
    return []


def usage(reported: Any) -> Usage | None:
    reported = mapping(reported)
    details = mapping(reported.get("input_tokens_details"))
    cached, written = count(details, "cached_tokens"), count(details, "cache_write_tokens")
    return inclusive_usage(count(reported, "input_tokens"), cached, count(reported, "output_tokens"), written)
