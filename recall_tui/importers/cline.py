"""Cline and its forks write a result as the user's text, under a heading, and may write a call as XML in a reply."""

from __future__ import annotations

import re
from typing import Any

from recall_tui.wire.shapes import Row, listed, mapping, string

_HEADING = re.compile(r"\[(\w+)(?: [^\0]{0,4000}?)?\] Result:")
_PARAMETER = re.compile(r"<(\w+)>")
_NOT_RESULT = ("<environment_details>", "<task>", "[TASK RESUMPTION]")


def with_tool_blocks(messages: list[Any]) -> list[Any]:
    """Rewrite such calls and results as Anthropic's blocks. Text is a result only if its tool was just called."""
    rewritten = list(messages)
    for place, message in enumerate(messages[1:], 1):
        reply, blocks = mapping(rewritten[place - 1]), _blocks(message)
        if (
            reply.get("role") == "assistant"
            and mapping(message).get("role") == "user"
            and any(map(_tool_named, blocks))
        ):
            said = _blocks(reply)
            answered = _answers(said, blocks, f"xml-{place}")
            if answered != blocks:
                rewritten[place - 1 : place + 1] = [reply | {"content": said}, message | {"content": answered}]
    return rewritten


def _blocks(message: Any) -> list[Any]:
    content = mapping(message).get("content")
    return [{"type": "text", "text": content}] if isinstance(content, str) else list(listed(content))


def _text(block: Any) -> str:
    return string(block.get("text")) if mapping(block).get("type") == "text" else ""


def _tool_named(block: Any) -> str:
    return heading[1] if (heading := _HEADING.match(_text(block))) else ""


def _answers(said: list[Any], blocks: list[Any], id_start: str) -> list[Any]:
    """Gather each heading and the blocks under it into a result. The calls that they answer are marked in `said`."""
    answered = [mapping(block).get("tool_use_id") for block in blocks if mapping(block).get("type") == "tool_result"]
    found: list[Any] = []
    result: Row | None = None
    for number, block in enumerate(blocks):
        if (tool := _tool_named(block)) and (call := _call(said, tool, answered, f"{id_start}-{number}")):
            answered.append(call.get("id"))
            found.append(result := {"type": "tool_result", "tool_use_id": call.get("id"), "content": [block]})
        elif result and mapping(block).get("type") in ("text", "image") and not _text(block).startswith(_NOT_RESULT):
            result["content"].append(block | {"text": f"\n{_text(block)}"} if _text(block) else block)
        else:
            found.append(block)
            result = None
    return found


def _call(said: list[Any], tool: str, answered: list[Any], new_id: str) -> Row | None:
    """Find the first unanswered call of a tool. One that is XML is cut out of its text, as a block of its own."""
    for place, block in enumerate(map(mapping, said)):
        if block.get("type") == "tool_use" and block.get("name") == tool and block.get("id") not in answered:
            return block
        before, opened, rest = _text(block).partition(f"<{tool}>")
        inside, closed, after = rest.partition(f"</{tool}>")
        if opened and closed:
            call = {"type": "tool_use", "id": new_id, "name": tool, "input": _parameters(inside)}
            around = [[{"type": "text", "text": text}] if text.strip() else [] for text in (before, after)]
            said[place : place + 1] = [*around[0], call, *around[1]]
            return call
    return None


def _parameters(xml: str) -> Row:
    """Read `<name>value</name>` pairs. Values are not escaped, so this is not a job for an XML parser."""
    found, rest = {}, xml
    while tag := _PARAMETER.search(rest):
        value, _, rest = rest[tag.end() :].partition(f"</{tag[1]}>")
        found[tag[1]] = value.strip()
    return found
