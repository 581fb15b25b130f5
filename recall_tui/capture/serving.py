"""The two ways to record: around a command, or on a port."""

from __future__ import annotations

import asyncio
import signal
import tempfile
from collections.abc import Callable
from contextlib import AsyncExitStack
from pathlib import Path

from recall_tui.capture.command import run_command
from recall_tui.capture.pointing import Launch, point
from recall_tui.capture.proxy import listening
from recall_tui.capture.upstream import Upstream
from recall_tui.capture.writer import writing
from recall_tui.config import Settings

Say = Callable[[str], None]


async def record_command(settings: Settings, command: list[str], upstream: str | None, port: int, say: Say) -> int:
    """Record a command, and return its exit code. Nothing is said while it has the terminal."""
    notes: list[str] = []
    addresses: dict[str, str] = {}
    async with AsyncExitStack() as stack:
        keep = await stack.enter_async_context(writing(settings, notes.append))

        async def listen(address: str) -> str:
            if address not in addresses:
                addresses[address] = await stack.enter_async_context(listening(Upstream(address), keep, port))
            return addresses[address]

        launch = Launch(list(command), upstream, listen, Path(stack.enter_context(tempfile.TemporaryDirectory())))
        await point(launch)
        try:
            code = await run_command(launch.command, launch.env)
        except OSError as error:
            say(f"Cannot run {command[0]}: {error.strerror}.")
            return 127 if isinstance(error, FileNotFoundError) else 126
    for note in notes:
        say(note)
    return code


async def record_port(settings: Settings, address: str, port: int, say: Say) -> None:
    """Record what comes to a port, until a signal asks us to stop."""
    upstream, stop = Upstream(address), asyncio.Event()
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:
            asyncio.get_running_loop().add_signal_handler(number, stop.set)
    async with writing(settings, say) as keep, listening(upstream, keep, port) as local:
        say(f"Recording at {local} for {upstream.origin}. Ctrl+C stops.")
        await stop.wait()
