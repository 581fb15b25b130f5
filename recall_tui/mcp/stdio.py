"""The SDK's stdio server, with an input that we can stop reading."""

from __future__ import annotations

import asyncio
import os
import threading
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, suppress
from typing import Any

from mcp import types
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage


class Stdio:
    """Messages on stdin and stdout. With the SDK's own reader, we could not exit until the client closed the pipe."""

    async def __aenter__(self) -> Stdio:
        self._lines: asyncio.Queue[bytes] = asyncio.Queue()
        self._stack = AsyncExitStack()
        threading.Thread(target=self._read, args=(asyncio.get_running_loop(),), daemon=True).start()
        lines: Any = self._decoded()
        self.messages, self._output = await self._stack.enter_async_context(stdio_server(stdin=lines))
        return self

    async def __aexit__(self, *_: object) -> None:
        self._lines.put_nowait(b"")
        await self.messages.aclose()
        await self._output.aclose()
        with suppress(ExceptionGroup):  # The client has closed our output, or wrote while we were leaving.
            await self._stack.aclose()

    async def send(self, message: types.JSONRPCMessage) -> None:
        await self._output.send(SessionMessage(message))

    def _read(self, loop: asyncio.AbstractEventLoop) -> None:
        with suppress(RuntimeError), os.fdopen(os.dup(0), "rb") as pipe:  # The loop may have ended.
            for line in pipe:
                loop.call_soon_threadsafe(self._lines.put_nowait, line)
            loop.call_soon_threadsafe(self._lines.put_nowait, b"")

    async def _decoded(self) -> AsyncIterator[str]:
        while line := await self._lines.get():
            yield line.decode("utf-8-sig", "replace")
