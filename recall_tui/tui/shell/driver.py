"""The built-in agent, run from the app."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

from recall_tui.agent.commands import run_command
from recall_tui.agent.listener import Answer, Listener, Question
from recall_tui.agent.loop import add_prompt
from recall_tui.agent.mcp_tools import PROJECT_FILE, McpTools, own_servers, read_servers
from recall_tui.agent.models import connect
from recall_tui.agent.setup import next_window, standard_agent, standard_tools
from recall_tui.errors import RecallError
from recall_tui.records import LogTurn
from recall_tui.session.agent_recorder import AgentRecorder
from recall_tui.text import compact_json
from recall_tui.tools.tool import uninterrupted
from recall_tui.tui.shell.dialogs import ANSWERS, PermissionDialog
from recall_tui.tui.shell.mentions import attachments
from recall_tui.window import Window

if TYPE_CHECKING:
    from recall_tui.tui.shell.shell import Shell


class Driver(Listener):
    """It lasts as long as its screen, and so do its permissions and its MCP servers."""

    def __init__(self, shell: Shell) -> None:
        self._shell = shell
        self._granted: set[str] = set()
        self._mcp: McpTools | None = None

    async def send(self, prompt: str) -> None:
        shell, settings, demo = self._shell, self._shell.core.settings.agent, self._shell.app.start.demo
        scripted = demo if demo and not shell.model_name else None
        model = await asyncio.to_thread(
            scripted.model if scripted else lambda: connect(settings.model, settings.base_url)
        )
        attached = await asyncio.to_thread(attachments, prompt, shell.folder)
        async with self._writing(model.name) as recorder, model.model:
            agent = standard_agent(recorder, model, shell.folder, (await self._servers()).tools)
            agent.listener, agent.granted = self, self._granted
            await agent.run(prompt, attached)

    async def run_for_user(self, command: str) -> None:
        async with self._writing("") as recorder:
            result = await run_command(command, self._shell.folder)
            self.turn((await uninterrupted(add_prompt, recorder, "", [(f"!{command}", result)]))[0])

    async def preview(self, prompt: str) -> Window:
        attached = await asyncio.to_thread(attachments, prompt, self._shell.folder)
        async with self._writing(self._shell.model_name) as recorder:
            tools = standard_tools(recorder, self._shell.folder, (await self._servers()).tools)
            return await uninterrupted(next_window, recorder, tools, prompt, attached)

    async def close(self) -> None:
        if self._mcp:
            await self._mcp.close()

    def text(self, fragment: str) -> None:
        self._shell.streaming(self._shell.streamed + fragment)

    def turn(self, turn: LogTurn) -> None:
        self._shell.recorded()

    def notice(self, message: str) -> None:
        self._shell.notice(message)

    async def ask(self, question: Question) -> Answer:
        key = await self._shell.app.push_screen_wait(PermissionDialog(question))
        if key is None:
            self._shell.interrupt()
        return ANSWERS[key or "n"]

    @asynccontextmanager
    async def _writing(self, model: str) -> AsyncIterator[AgentRecorder]:
        core, session = self._shell.core, self._shell.session
        recorder = AgentRecorder(core, session, await asyncio.to_thread(core.agent_policy, session.id, model))
        try:
            await uninterrupted(recorder.lease.require)
            yield recorder
        finally:
            recorder.close()

    async def _servers(self) -> McpTools:
        shell = self._shell
        if self._mcp is None:
            servers = {} if shell.app.start.demo else own_servers(shell.core.settings.agent)
            try:
                offered = read_servers(shell.folder / PROJECT_FILE) if (shell.folder / PROJECT_FILE).exists() else {}
            except RecallError as error:
                self.notice(str(error))
                offered = {}
            if new := {name: server for name, server in offered.items() if name not in servers}:
                detail = "\n".join(f"{name}: {compact_json(server)}" for name, server in new.items())
                answer = await self.ask(Question(f"the servers in this folder's {PROJECT_FILE}", "", detail))
                servers |= {} if answer is Answer.DENY else new
            starting = McpTools(shell.folder)
            try:
                await starting.start(servers, self.notice)
            except asyncio.CancelledError:  # The next prompt starts them again.
                await starting.close()
                raise
            self._mcp = starting
        return self._mcp
