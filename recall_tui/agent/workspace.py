"""File tools, which stay inside one folder."""

from __future__ import annotations

import asyncio
from pathlib import Path

from recall_tui.agent.tools import AgentTool, Arguments, ToolResult, schema
from recall_tui.errors import RecallError
from recall_tui.store.blobs import check_size
from recall_tui.text import decode


class Workspace:
    def __init__(self, root: Path) -> None:
        self.root = root.resolve()

    def tools(self) -> list[AgentTool]:
        async def read(arguments: Arguments) -> ToolResult:
            return await asyncio.to_thread(self.read, str(arguments.get("path")))

        return [AgentTool("read_file", "Read a file.", schema({"path": "string"}), read)]

    def read(self, name: str) -> ToolResult:
        path = (self.root / name).resolve()
        if not path.is_relative_to(self.root):
            raise RecallError(f"{name} is outside the workspace.")
        if not path.is_file():
            raise RecallError(
                f"There is no file {name}."
                + (" That is a ref: query it with lro_extract." if name.startswith(("out-", "turn-")) else "")
            )
        check_size(path.stat().st_size, name)
        data = path.read_bytes()
        return ToolResult(decode(data), original=data)
