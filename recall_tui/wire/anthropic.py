"""Anthropic's message content and usage, which several formats wrap."""

from __future__ import annotations

import json
from typing import Any

from recall_tui.records import Draft, Flag, Kind, Usage
from recall_tui.text import compact_json
from recall_tui.wire.images import describe_image
from recall_tui.wire.shapes import BadRow, Row, count, mapping, shallow, string


def drafts(role: str, content: Any, at: str) -> list[Draft]:
    """One turn for each block. A result's name and pair, and a reply's call, are for the caller to fill in."""
    if not isinstance(content, str | list):
        raise BadRow("the content is neither text nor a list of blocks")
    return [_draft(role, block, at) for block in _blocks(content)]


def usage(reported: Any) -> Usage | None:
    """None when nothing was reported, which includes all zeros."""
    if reported is not None and not isinstance(reported, dict):
        raise BadRow("the usage is not an object")
    reported = mapping(reported)
    written = count(reported, "cache_creation_input_tokens")
    found = Usage(
        input=count(reported, "input_tokens"),
        cache_read=count(reported, "cache_read_input_tokens"),
        cache_write=written,
        output=count(reported, "output_tokens"),
        cache_write_1h=min(written, count(mapping(reported.get("cache_creation")), "ephemeral_1h_input_tokens")),
    )
    return found if found.prompt or found.output else None


def _blocks(content: str | list[Any]) -> list[Row]:
    items = [content] if isinstance(content, str) else content
    blocks = [{"type": "text", "text": item} if isinstance(item, str) else item for item in items]
    if not all(isinstance(block, dict) for block in blocks):
        raise BadRow("a content block is not an object")
    return blocks


def _draft(role: str, block: Row, at: str) -> Draft:
    match block.get("type"):
        case "text":
            return Draft(role, Kind.MESSAGE, _text(block), at=at)
        case "thinking" | "redacted_thinking":
            return Draft(role, Kind.REASONING, string(block.get("thinking")), at=at)
        case "tool_use":
            arguments = json.dumps(shallow(block.get("input", {})), ensure_ascii=False)
            return Draft(role, Kind.TOOL_CALL, arguments, string(block.get("name")), string(block.get("id")), at=at)
        case "tool_result":
            return _result(block, at)
        case "image":
            return Draft(role, Kind.MESSAGE, "", extra=_images([block]), at=at)
        case "document" if mapping(block.get("source")).get("type") == "base64":
            return Draft(role, Kind.ATTACHMENT, "", "document", at=at)
        case other:
            return Draft(role, Kind.ATTACHMENT, compact_json(shallow(block)), string(other), at=at)


def _result(block: Row, at: str) -> Draft:
    content = block.get("content")
    if isinstance(content, str) or (isinstance(content, list) and all(map(_is_part, content))):
        parts = _blocks(content)
        text = "".join(_text(part) for part in parts if "text" in part)
    else:
        parts, text = [], "" if content is None else compact_json(shallow(content))
    flags = Flag.ERROR if block.get("is_error") else 0
    use_id = string(block.get("tool_use_id"))
    return Draft("tool", Kind.TOOL_RESULT, text, tool_call_id=use_id, flags=flags, extra=_images(parts), at=at)


def _is_part(item: Any) -> bool:
    return isinstance(item, str) or "type" in mapping(item)


def _text(block: Row) -> str:
    text = block.get("text")
    if not isinstance(text, str):
        raise BadRow("a text block has no text")
    return text


def _images(blocks: list[Row]) -> Row | None:
    sources = [mapping(block.get("source")) for block in blocks if block.get("type") == "image"]
    images = [describe_image(string(source.get("media_type")), string(source.get("data"))) for source in sources]
    return {"images": images} if images else None
