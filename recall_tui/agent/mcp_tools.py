"""The tools of the MCP servers in an `mcpServers` file."""

from __future__ import annotations

import asyncio
import json
import os
import re
from collections.abc import Callable, Mapping
from contextlib import AsyncExitStack
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recall_tui.agent.models import PROVIDERS
from recall_tui.config import AgentSettings, config_dir
from recall_tui.errors import RecallError
from recall_tui.text import compact_json, decode, one_line
from recall_tui.tools.tool import Arguments, Tool, ToolContext, ToolResult

if TYPE_CHECKING:
    from mcp import Client, types

PROJECT_FILE = ".mcp.json"
"""In the workspace. It may have come with a cloned repository, so it is never used without the user's consent."""

Servers = dict[str, dict[str, Any]]

_START_SECONDS = 60
_CALL_SECONDS = 600


def own_servers(settings: AgentSettings) -> Servers:
    """Read the user's servers. A relative path is from the configuration folder, so no workspace can supply it."""
    path = config_dir() / Path(settings.mcp_config or "mcp.json").expanduser()
    return read_servers(path) if settings.mcp_config or path.exists() else {}


def read_servers(path: Path) -> Servers:
    from recall_tui.file_formats import McpServersFile

    try:
        data = json.loads(decode(path.read_bytes()))
    except (OSError, ValueError, RecursionError) as error:
        raise RecallError(f"Cannot read {path}: {error}.") from error
    McpServersFile.check(data, path)
    return {name: server for name, server in data["mcpServers"].items() if not server.get("disabled")}


class McpTools:
    """Holds the connections, each in a task of its own, because the SDK must be entered and left in one task."""

    def __init__(self, folder: Path) -> None:
        self.tools: list[Tool] = []
        self._folder = folder
        self._tasks: list[asyncio.Task[None]] = []

    async def start(self, servers: Servers, notice: Callable[[str], None]) -> None:
        """Connect to the servers. One that fails is reported, and the agent goes on without it."""
        ready: dict[str, asyncio.Future[list[Tool]]] = {name: asyncio.Future() for name in servers}
        self._tasks += [asyncio.create_task(self._hold(name, servers[name], ready[name])) for name in servers]
        for name, tools in ready.items():
            try:
                self.tools += await asyncio.wait_for(tools, _START_SECONDS)
            except (RecallError, TimeoutError) as error:
                notice(f"The MCP server {name} did not start: {str(error) or 'it gave no answer'}")

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    async def _hold(self, name: str, server: Mapping[str, Any], ready: asyncio.Future[list[Tool]]) -> None:
        from mcp import Client

        from recall_tui.mcp_transport import command_transport, reason, url_transport

        try:
            async with AsyncExitStack() as stack:
                if server.get("command"):
                    words = [_expanded(word) for word in (server["command"], *server.get("args", []))]
                    environment = {key: _expanded(value) for key, value in server.get("env", {}).items()}
                    # Its logs would be drawn over the app.
                    silent = stack.enter_context(Path(os.devnull).open("w"))  # noqa: SIM115
                    transport = command_transport(words, environment, self._folder, silent)
                else:
                    headers = {key: _expanded(value) for key, value in server.get("headers", {}).items()}
                    transport = url_transport(_expanded(server["url"]), headers)
                client = await stack.enter_async_context(Client(transport, validate_tool_results=False))
                listed = (page := await client.list_tools()).tools[:]
                while page.next_cursor:
                    listed += (page := await client.list_tools(cursor=page.next_cursor)).tools
                ready.set_result([_adapted(name, client, tool) for tool in listed])
                await asyncio.Event().wait()
        except Exception as error:
            if not ready.done():
                ready.set_exception(RecallError(reason(error)))


def _expanded(text: str) -> str:
    """Fill in ${VARIABLES} from the environment, refusing a model's key."""

    def value(found: re.Match[str]) -> str:
        if any(found[1] in provider.key_variables for provider in PROVIDERS.values()):
            raise RecallError(f"{found[1]} is a model's key, which no tool gets. Give it under another name.")
        if (text := os.environ.get(found[1], found[2])) is None:
            raise RecallError(f"The variable {found[1]} is not set.")
        return text

    return re.sub(r"\$\{(\w+)(?::-([^}]*))?\}", value, text)


def _adapted(server: str, client: Client, tool: types.Tool) -> Tool:
    from recall_tui.mcp_transport import reason

    async def run(arguments: Arguments, _: ToolContext) -> ToolResult:
        try:
            result = await client.call_tool(tool.name, dict(arguments), read_timeout_seconds=_CALL_SECONDS)
        except Exception as error:
            problem = f"Error: {server} gave no result, so the call may or may not have run: {reason(error)}"
            return ToolResult(problem, error=True, in_doubt=True)
        texts = [
            getattr(getattr(block, "resource", block), "text", None) or f"[{block.type} {getattr(block, 'uri', '')}]"
            for block in result.content
        ]
        structured = "" if result.structured_content is None else compact_json(result.structured_content)
        return ToolResult("\n".join(texts) or structured, error=result.is_error)

    name = re.sub(r"[^A-Za-z0-9_-]", "_", f"{server[:20]}__{tool.name}")[:64]
    return Tool(name, tool.description or one_line(tool.name), tool.input_schema, run, f"mcp:{name}")
