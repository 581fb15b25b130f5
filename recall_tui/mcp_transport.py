"""Reaching an MCP server, for the agent and for the proxy."""

from __future__ import annotations

import shutil
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any, TextIO

import httpx2
from mcp import StdioServerParameters, stdio_client
from mcp.client import Transport
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from recall_tui.errors import RecallError
from recall_tui.system import tethered
from recall_tui.text import one_line


def command_transport(words: Sequence[str], environment: Mapping[str, str], folder: Path, log: TextIO) -> Transport:
    if not shutil.which(str(folder / words[0]) if "/" in words[0] else words[0], path=environment.get("PATH")):
        raise RecallError(f"There is no command {words[0]!r}. Check its name and PATH.")
    command, *arguments = tethered(words)
    server = StdioServerParameters(
        command=command, args=arguments, env=dict(environment), cwd=folder, encoding_error_handler="replace"
    )
    return stdio_client(server, log)


@asynccontextmanager
async def url_transport(url: str, headers: Mapping[str, str]) -> AsyncIterator[Any]:
    async with (
        httpx2.AsyncClient(headers=dict(headers), timeout=httpx2.Timeout(30, read=None)) as client,
        streamable_http_client(url, http_client=client, max_sse_event_size=None) as streams,
    ):
        yield streams


def sse_transport(url: str, headers: Mapping[str, str]) -> Transport:
    """Speak the HTTP transport that came before Streamable HTTP. Its one stream may be silent for hours."""
    return sse_client(url, dict(headers), timeout=30, sse_read_timeout=24 * 3600, max_sse_event_size=None)


def reason(error: BaseException) -> str:
    """Say in one line what went wrong, from inside the SDK's nested groups of errors."""
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    return one_line(str(error) or type(error).__name__, 300)
