"""A window as LangChain's messages. A block that stays the same must give the same message, or thinking is refused."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from recall_tui.integrations.langchain_drafts import drafts, is_bound, media, needs_blocks
from recall_tui.integrations.langchain_log import Messages, message_of
from recall_tui.store import Store
from recall_tui.window import Form, Window
from recall_tui.window.messages import to_messages
from recall_tui.wire.neutral import Part

_GEMINI_SIGNATURES = "__gemini_function_call_thought_signatures__"  # Where langchain-google-genai has them, by call id.


class WindowMessages:
    def __init__(self, store: Store, window: Window, originals: Messages) -> None:
        self._store, self._originals = store, originals
        self._forms = {block.turn.seq: block.form for block in window.blocks if block.turn}
        self.last_stub: BaseMessage | None = None
        self.messages = list(self._converted(window))

    def _converted(self, window: Window) -> Iterator[BaseMessage]:
        for message in to_messages(window):
            if message.role != "assistant":
                yield from (self._given(message.role, part) for part in message.parts)
            elif said := [part for part in message.parts if part.kind != "reasoning"]:
                yield self._reply(said, reasoned=len(said) < len(message.parts))

    def _given(self, role: str, part: Part) -> BaseMessage:
        form = self._forms[part.turn.seq] if part.turn else Form.INLINE
        blocks = self._blocks(part)
        content: Any = part.text
        if blocks and form is Form.INLINE:
            content = blocks
        elif media(blocks) and form is not Form.STUB:  # A descriptor stands only for the text.
            content = [{"type": "text", "text": part.text}, *media(blocks)]
        if part.kind == "result":
            status = "error" if part.failed else "success"
            message: BaseMessage = ToolMessage(content, tool_call_id=part.id, name=part.name, status=status)
        else:
            message = SystemMessage(content) if role == "system" else HumanMessage(content)
        if form is Form.STUB:
            self.last_stub = message
        return message

    def _blocks(self, part: Part) -> Any:
        if original := self._original(part):
            return original.content if needs_blocks(original.content) else []
        return self._raw(part).get("content", [])

    def _reply(self, said: Sequence[Part], *, reasoned: bool) -> AIMessage:
        """Give a reply as it came, less any thinking that the window left out. An aged one keeps only signatures."""
        calls = [part for part in said if part.kind == "call"]
        tool_calls = [{"name": part.name, "args": json.loads(part.text), "id": part.id} for part in calls]
        original = self._original(said[0]) or self._restored(said)
        if isinstance(original, AIMessage) and [(each.content, each.tool_call_id) for each in drafts(original)] == [
            (part.text, part.id) for part in said
        ]:
            if reasoned or isinstance(original.content, str):
                return original
            content = [block for block in original.content if not is_bound(block, original)]
            return original.model_copy(update={"content": content})
        signed = original.additional_kwargs.get(_GEMINI_SIGNATURES, {}) if original else {}
        signatures = {part.id: signed[key] for part in calls if part.turn and (key := part.turn.tool_call_id) in signed}
        return AIMessage(
            "\n\n".join(part.text for part in said if part.kind == "text"),
            tool_calls=tool_calls,
            additional_kwargs={_GEMINI_SIGNATURES: signatures} if signatures else {},
        )

    def _restored(self, said: Sequence[Part]) -> AIMessage | None:
        kept = self._raw(said[0])
        return AIMessage(**kept) if "tool_calls" in kept else None

    def _original(self, part: Part) -> BaseMessage | None:
        return self._originals.get(message_of(part.turn)) if part.turn else None

    def _raw(self, part: Part) -> dict[str, Any]:
        """Read what was kept of a message that the graph no longer has."""
        raw = self._store.turns.raw(part.turn) if part.turn and message_of(part.turn) else None
        return dict(json.loads(raw)) if raw else {}
