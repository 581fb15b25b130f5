"""OpenAI's messages and usage, which several formats wrap or resemble."""

from __future__ import annotations

import json
from typing import Any

from recall_tui.records import Draft, Kind, Usage
from recall_tui.text import compact_json
from recall_tui.wire.images import describe_image
from recall_tui.wire.shapes import BadRow, Row, count, listed, mapping, shallow, string

_ROLES = {
    "system": "system",
    "developer": "system",
    "user": "user",
    "assistant": "assistant",
    "tool": "tool",
    "function": "tool",
}


def content_of(content: Any) -> tuple[str, Row | None]:
    """The text of a string or a list of parts, and the `extra` that describes its images."""
    if content is None or isinstance(content, str):
        return content or "", None
    if not isinstance(content, list) or not all(isinstance(part, str) or _is_part(part) for part in content):
        return compact_json(shallow(content)), None
    text = "".join(part if isinstance(part, str) else string(part.get("text")) for part in content)
    images = [image for part in content if isinstance(part, dict) and (image := _image(part))]
    return text, {"images": images} if images else None


def arguments(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(shallow({} if value is None else value), ensure_ascii=False)


def drafts(message: Any, at: str = "") -> list[Draft]:
    role = _ROLES.get(string(mapping(message).get("role")))
    if role is None:
        raise BadRow("a message has no known role")
    text, extra = content_of(message.get("content"))
    if role == "tool":
        call_id = string(message.get("tool_call_id"))
        return [Draft(role, Kind.TOOL_RESULT, text, string(message.get("name")), call_id, extra=extra, at=at)]
    if role != "assistant":
        return [Draft(role, Kind.SYSTEM_PROMPT if role == "system" else Kind.MESSAGE, text, extra=extra, at=at)]
    reasoning = string(message.get("reasoning_content"))
    calls = [*listed(message.get("tool_calls")), *filter(None, [mapping(message.get("function_call"))])]
    found = [Draft(role, Kind.REASONING, reasoning, at=at)] * bool(reasoning)
    found += [Draft(role, Kind.MESSAGE, text, at=at)] * bool(text or not calls)
    for call in map(mapping, calls):
        function = mapping(call.get("function")) or call
        name, call_id = string(function.get("name")), string(call.get("id"))
        found.append(Draft(role, Kind.TOOL_CALL, arguments(function.get("arguments")), name, call_id, at=at))
    return found


def inclusive_usage(prompt: int, cached: int, output: int, written: int = 0) -> Usage | None:
    """From a prompt size that includes the cache. One that is smaller than its cached part cannot include it."""
    uncached = prompt - cached - written
    return Usage(prompt if uncached < 0 else uncached, cached, written, output) if prompt or output else None


def usage(reported: Any) -> Usage | None:
    reported = mapping(reported)
    cached = count(mapping(reported.get("prompt_tokens_details")), "cached_tokens")
    return inclusive_usage(count(reported, "prompt_tokens"), cached, count(reported, "completion_tokens"))


def _is_part(part: Any) -> bool:
    return bool(mapping(part).keys() & {"type", "text", "inlineData", "fileData"})


def _image(part: Row) -> Row | None:
    if inline := mapping(part.get("inlineData")):
        return describe_image(string(inline.get("mimeType")), string(inline.get("data")))
    if "image" not in string(part.get("type")):
        return None
    url = string(part.get("image_url")) or string(mapping(part.get("image_url")).get("url"))
    header, _, data = url.partition(";base64,")
    return describe_image(header.removeprefix("data:") if data else "", data)
