"""LangChain's messages into a session, and its window back out as messages."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import (
    AIMessage,
    BaseMessage,
    HumanMessage,
    SystemMessage,
    ToolMessage,
    convert_to_messages,
)

from recall_tui.api.agent import ResumedAgent
from recall_tui.errors import RecallError
from recall_tui.records import Draft, Flag, Kind, Preamble, Usage
from recall_tui.session.agent_recorder import AgentRecorder
from recall_tui.text import compact_json, to_bytes
from recall_tui.tools import extract
from recall_tui.window import Form, Window
from recall_tui.window.messages import to_messages
from recall_tui.wire.neutral import Message

_PAGED = {tool.name for tool in extract.TOOLS}


class Bridge:
    def __init__(self, agent: ResumedAgent) -> None:
        self._agent = agent
        self._recorded: set[str] = set()

    def record(self, given: Sequence[Any]) -> dict[str, BaseMessage]:
        """Append those that the session lacks. Returns them all, by id."""
        messages = {_identity(index, each): each for index, each in enumerate(convert_to_messages(given))}
        with self._agent._use() as recorder:
            for identity, message in messages.items():
                if identity not in self._recorded and not recorder.store.turns.with_message_id(
                    recorder.key, f"{identity}#0"
                ):
                    _append(recorder, identity, message)
        self._recorded = set(messages)
        return messages

    def briefing(self, given: Sequence[Any], preamble: Preamble | None = None) -> list[BaseMessage]:
        originals = self.record(given)
        with self._agent._use() as recorder:
            if preamble:
                recorder.note(preamble)
            else:
                recorder.withdraw(Preamble)
            window = recorder.window()
            if any(block.kind in ("system", "tools") and block.form is not Form.INLINE for block in window.blocks):
                raise RecallError("The system prompt and the tools do not fit the budget. Raise token_budget.")
            recorder.begin_call(window)
        turns_only = replace(window, blocks=tuple(block for block in window.blocks if block.kind != "system"))
        return list(_messages(turns_only, originals))


def _identity(index: int, message: BaseMessage) -> str:
    """Return the id that a graph gave a message, or for one from elsewhere a hash of its place and content."""
    return message.id or hashlib.sha256(to_bytes(repr((index, message)))).hexdigest()[:32]


def _append(recorder: AgentRecorder, identity: str, message: BaseMessage) -> None:
    drafts = enumerate(_drafts(recorder, message))
    turns = [recorder.prepare(replace(draft, message_id=f"{identity}#{index}")) for index, draft in drafts]
    session = recorder.log.refresh()
    call = recorder.log.call(session.calls) if isinstance(message, AIMessage) else None
    if isinstance(message, AIMessage) and call and call.turn_seq == session.turns:
        model = str(message.response_metadata.get("model_name", ""))
        recorder.add_reply(replace(call, model=model, usage=_usage(message)), turns)
        return
    with recorder.batch():  # A crash must not keep half of a message.
        for turn in turns:
            recorder.append(turn)


def _drafts(recorder: AgentRecorder, message: BaseMessage) -> Iterator[Draft]:
    text = str(message.text)
    if isinstance(message, ToolMessage):
        call = recorder.store.turns.tool_call(recorder.key, message.tool_call_id)
        name = message.name or (call.name if call else "")
        flags = Flag.of(error=message.status == "error", page=name in _PAGED)
        text = text or (compact_json(message.content) if _is_data(message.content) else "")
        yield Draft("tool", Kind.TOOL_RESULT, text, name, message.tool_call_id, call.seq if call else 0, flags=flags)
    elif isinstance(message, AIMessage):
        if text or not message.tool_calls:
            yield Draft("assistant", Kind.MESSAGE, text)
        for each in message.tool_calls:
            yield Draft("assistant", Kind.TOOL_CALL, compact_json(each["args"]), each["name"], each["id"] or "")
    else:
        yield Draft("system" if isinstance(message, SystemMessage) else "user", Kind.MESSAGE, text or "(no text)")


def _is_data(content: Any) -> bool:
    """Records that a tool returned as a list, rather than blocks such as images."""
    return isinstance(content, list) and not all(isinstance(item, dict) and "type" in item for item in content)


def _usage(message: AIMessage) -> Usage | None:
    if not (usage := message.usage_metadata):
        return None
    details = usage.get("input_token_details", {})
    read, written = details.get("cache_read") or 0, details.get("cache_creation") or 0
    return Usage(max(usage["input_tokens"] - read - written, 0), read, written, usage["output_tokens"])


def _with_media(text: str, original: BaseMessage | None, recent: bool) -> Any:
    blocks = original.content if recent and original and isinstance(original.content, list) else []
    media = (
        [] if _is_data(blocks) else [block for block in blocks if isinstance(block, dict) and block["type"] != "text"]
    )
    return [{"type": "text", "text": text}, *media] if media else text


def _messages(window: Window, originals: dict[str, BaseMessage]) -> Iterator[BaseMessage]:
    """Yield a window's messages. Whole ones keep their images, and the latest reply its signed reasoning."""
    whole = {block.turn.seq for block in window.blocks if block.turn and block.form is Form.INLINE}

    def original(message: Message) -> BaseMessage | None:
        sources = {
            p.turn.message_id.rpartition("#")[0] if p.turn and p.turn.seq in whole else "" for p in message.parts
        }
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
            content = source.content if source and not _is_data(source.content) and source.content else part.text
            if part.turn and source is None:  # A descriptor or a stub stands only for the text.
                content = _with_media(part.text, originals.get(part.turn.message_id.rpartition("#")[0]), recent)
            if part.kind == "result":
                yield ToolMessage(
                    content, tool_call_id=part.id, name=part.name, status="error" if part.failed else "success"
                )
            else:
                yield SystemMessage(content) if message.role == "system" else HumanMessage(content)
