"""A window as LangChain's messages."""

from __future__ import annotations

import json
from collections.abc import Iterator
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from recall_tui.integrations.langchain_drafts import is_data
from recall_tui.integrations.langchain_log import Messages, message_of
from recall_tui.window import Form, Window
from recall_tui.window.messages import to_messages
from recall_tui.wire.neutral import Message


def _with_media(text: str, original: BaseMessage | None, recent: bool) -> Any:
    blocks = original.content if recent and original and isinstance(original.content, list) else []
    media = (
        [] if is_data(blocks) else [block for block in blocks if isinstance(block, dict) and block["type"] != "text"]
    )
    return [{"type": "text", "text": text}, *media] if media else text


def window_messages(window: Window, originals: Messages) -> Iterator[BaseMessage]:
    """Yield a window's messages. Whole ones keep their images, and the latest reply its signed reasoning."""
    whole = {block.turn.seq for block in window.blocks if block.turn and block.form is Form.INLINE}

    def original(message: Message) -> BaseMessage | None:
        sources = {message_of(p.turn) if p.turn and p.turn.seq in whole else "" for p in message.parts}
        return originals.get(sources.pop()) if len(sources) == 1 else None

    messages = to_messages(window)
    latest = next((message for message in reversed(messages) if message.role == "assistant"), None)
    for message in messages:
        recent = message is messages[-1]
        if message.role == "assistant":
            calls = [
                {"name": p.name, "args": json.loads(p.text), "id": p.id} for p in message.parts if p.kind == "call"
            ]
            kept = original(message) if message is latest else None
            if isinstance(kept, AIMessage) and [each["id"] for each in kept.tool_calls] == [c["id"] for c in calls]:
                yield kept
            else:
                yield AIMessage(
                    "\n\n".join(part.text for part in message.parts if part.kind == "text"), tool_calls=calls
                )
            continue
        for part in message.parts:
            source = original(Message(message.role, [part]))
            content = source.content if source and not is_data(source.content) and source.content else part.text
            if part.turn and source is None:  # A descriptor or a stub stands only for the text.
                content = _with_media(part.text, originals.get(message_of(part.turn)), recent)
            if part.kind == "result":
                yield ToolMessage(
                    content, tool_call_id=part.id, name=part.name, status="error" if part.failed else "success"
                )
            else:
                yield SystemMessage(content) if message.role == "system" else HumanMessage(content)
