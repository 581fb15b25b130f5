"""The agent loop: build a window, ask the model, run its tool calls, and record all of it as it happens."""

from __future__ import annotations

import asyncio
import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace

from recall_tui.agent.chat import ChatModel
from recall_tui.agent.tools import AgentTool, ToolResult
from recall_tui.api.writer import SessionWriter
from recall_tui.errors import RecallError, StoreError
from recall_tui.records import Call, Draft, Flag, Kind, LogTurn
from recall_tui.store.appender import Content
from recall_tui.text import compact_json
from recall_tui.window.recorded import append_sent_call

SYSTEM_PROMPT = (
    "You are a careful assistant with tools. A large tool result is stored, and you get a descriptor with its ref. "
    "Query it by that ref instead of guessing. Once a result answers the question, reply in plain words."
)


@dataclass
class Agent:
    writer: SessionWriter
    model: ChatModel
    tools: list[AgentTool]
    max_steps: int = 50
    on_text: Callable[[str], None] = field(default=lambda _: None)
    on_turn: Callable[[LogTurn], None] = field(default=lambda _: None)

    async def run(self, prompt: str) -> str:
        """Work on `prompt` until the model answers without a tool call, and return that answer."""
        if prompt:  # A fork goes on without one.
            self.on_turn(self.writer.add_turn(Draft("user", Kind.MESSAGE, prompt)))
        for _ in range(self.max_steps):
            turns = await self._ask()
            calls = [turn for turn in turns if turn.kind == Kind.TOOL_CALL]
            if not calls:
                return "".join(self.writer.log.text(turn) for turn in turns if turn.kind == Kind.MESSAGE)
            for call in calls:
                await self._use_tool(call)
        raise RecallError(f"Stopped after {self.max_steps} steps.")

    async def _ask(self) -> list[LogTurn]:
        writer = self.writer
        schemas = [{"name": t.name, "description": t.description, "parameters": t.parameters} for t in self.tools]
        writer.note("preamble", {"system": SYSTEM_PROMPT, "tools": compact_json(schemas)})
        window = await asyncio.to_thread(writer.window)
        with writer.appending() as log:
            call = append_sent_call(writer.log, log, Call(0, 0, 0, model=self.model.name), window)
        reply = await self.model.reply(window, self.tools, self.on_text)
        with writer.appending() as log:
            writer.store.calls.put(writer.key, replace(call, id=reply.id, usage=reply.usage))
            turns = [log.turn(replace(draft, call=call.number), Content.of(draft.content)) for draft in reply.drafts]
        for turn in turns:
            self.on_turn(turn)
        return turns

    async def _use_tool(self, call: LogTurn) -> None:
        try:
            tool = {tool.name: tool for tool in self.tools}.get(call.name)
            arguments = json.loads(self.writer.log.text(call))
            if tool is None or not isinstance(arguments, dict):
                raise RecallError(f"Call one of {', '.join(tool.name for tool in self.tools)} with a JSON object.")
            result = await tool.run(arguments)
        except StoreError:
            raise
        except (RecallError, OSError, ValueError) as error:
            result = ToolResult(f"Error: {error}", error=True)
        flags = Flag.ERROR * result.error | Flag.PAGE * result.page
        draft = Draft("tool", Kind.TOOL_RESULT, result.text, call.name, call.tool_call_id, call.seq, flags=flags)
        self.on_turn(await asyncio.to_thread(self.writer.add_turn, draft, result.original))
