"""A window as chat messages that every provider accepts: each tool call followed at once by its one result."""

from __future__ import annotations

import json
import re
from dataclasses import dataclass, field
from typing import Any

from recall_tui.records import Flag, Kind, LogTurn
from recall_tui.text import well_formed
from recall_tui.window.blocks import Block, Form, Window, render

_UNSAFE = re.compile(r"[^A-Za-z0-9_-]")


@dataclass(frozen=True)
class Part:
    kind: str  # "text", "reasoning", "call", "result", or "notes" for what follows the turns and changes often.
    text: str
    id: str = ""
    name: str = ""
    turn: LogTurn | None = None

    @property
    def failed(self) -> bool:
        return bool(self.turn and self.turn.flags & Flag.ERROR)


@dataclass
class Message:
    role: str  # "system", "user" or "assistant". Tool results are parts of a user message, and come first in it.
    parts: list[Part] = field(default_factory=list)


def to_messages(window: Window) -> list[Message]:
    conversation = _Conversation(window)
    for block in window.blocks:
        conversation.add(block)
    return conversation.finish()


class _Conversation:
    def __init__(self, window: Window) -> None:
        calls = {turn.seq for turn in window.turns if turn.kind == Kind.TOOL_CALL}
        # Reversed, so that the first result of a call is its answer and any other is plain text.
        self._results = {b.turn.pair: b for b in reversed(window.blocks) if b.turn and b.turn.pair in calls}
        self._messages: list[Message] = []
        self._answers: list[Part] = []
        self._ids: set[str] = set()
        self._seen_turn = False

    def add(self, block: Block) -> None:
        turn, text = block.turn, well_formed(block.text)
        if turn is None:
            if block.kind == "system":
                self._append("system", Part("text", text))
            elif block.kind not in ("title", "tools"):
                self._append("user", Part("notes" if self._seen_turn else "text", render(block.heading, text).rstrip()))
            return
        self._seen_turn = True
        if turn.kind == Kind.TOOL_CALL:
            self._add_call(turn, text)
        elif turn.kind == Kind.REASONING:
            if block.form is Form.INLINE:  # A signature is valid only for the whole text.
                self._append("assistant", Part("reasoning", text, turn=turn))
        elif turn.kind == Kind.TOOL_RESULT:
            if self._results.get(turn.pair) is not block:
                self._append(
                    "user", Part("text", f"Result of {well_formed(turn.name) or 'a tool'}:\n{text}", turn=turn)
                )
            elif self._messages[-1].parts[-1].turn and self._messages[-1].parts[-1].turn.call == 0:
                self._answer()  # Without call numbers, a result is the only sign that a reply has ended.
        elif text.strip() and turn.kind != Kind.TOOL_SCHEMAS:
            self._append(turn.role, Part("text", text, turn=turn))

    def finish(self) -> list[Message]:
        self._answer()
        first = next((index for index, message in enumerate(self._messages) if message.role != "system"), None)
        if first is not None and self._messages[first].role == "assistant":
            self._messages.insert(first, Message("user", [Part("text", "Begin.")]))
        return self._messages

    def _add_call(self, turn: LogTurn, text: str) -> None:
        call_id = turn.tool_call_id
        if not call_id or len(call_id) > 40 or call_id in self._ids or _UNSAFE.search(call_id):
            call_id = f"call_turn_{turn.seq}"
        self._ids.add(call_id)
        name = _UNSAFE.sub("_", turn.name)[:64] or "tool"
        self._append("assistant", Part("call", json_object(text), call_id, name, turn))
        result = self._results.get(turn.seq)
        answer = (well_formed(result.text) or "(empty)") if result else "(no result)"
        self._answers.append(Part("result", answer, call_id, name, result.turn if result else None))

    def _append(self, role: str, part: Part) -> None:
        previous = self._messages[-1].parts[-1].turn if self._messages else None
        if role != "assistant" or (previous and part.turn and previous.call != part.turn.call):
            self._answer()
        if not self._messages or self._messages[-1].role != role:
            self._messages.append(Message(role))
        self._messages[-1].parts.append(part)

    def _answer(self) -> None:
        if self._answers:
            self._messages.append(Message("user", self._answers))
            self._answers = []


def json_object(text: str, key: str = "input") -> str:
    """`text` if it is a JSON object, or else an object that holds it."""
    try:
        if isinstance(json.loads(text), dict):
            return text
    except (ValueError, RecursionError):
        pass
    return json.dumps({key: text} if text else {}, ensure_ascii=False)


def to_openai(messages: list[Message]) -> list[dict[str, Any]]:
    """The `messages` of a Chat Completions request."""
    sent: list[dict[str, Any]] = []
    for message in messages:
        parts = message.parts
        sent += [{"role": "tool", "tool_call_id": p.id, "content": p.text} for p in parts if p.kind == "result"]
        text = "\n\n".join(part.text for part in parts if part.kind in ("text", "notes"))
        calls = [
            {"id": part.id, "type": "function", "function": {"name": part.name, "arguments": part.text}}
            for part in parts
            if part.kind == "call"
        ]
        if text or calls:
            sent.append({"role": message.role, "content": text or None} | ({"tool_calls": calls} if calls else {}))
    return sent


def to_anthropic(messages: list[Message]) -> list[dict[str, Any]]:
    """The `messages` of a Messages request. That list has no system role, so system turns go as the user's."""
    sent: list[dict[str, Any]] = []
    for message in messages:
        role = "assistant" if message.role == "assistant" else "user"
        content = [_anthropic_block(part) for part in message.parts if part.kind != "reasoning"]
        if sent and sent[-1]["role"] == role:
            sent[-1]["content"] += content
        elif content:
            sent.append({"role": role, "content": content})
    return sent


def _anthropic_block(part: Part) -> dict[str, Any]:
    if part.kind == "call":
        return {"type": "tool_use", "id": part.id, "name": part.name, "input": json.loads(part.text)}
    if part.kind == "result":
        return {"type": "tool_result", "tool_use_id": part.id, "content": part.text, "is_error": part.failed}
    return {"type": "text", "text": part.text}
