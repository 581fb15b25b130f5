"""Handing exchanges to the process that stores them, so that no fault or slowness there reaches a request."""

from __future__ import annotations

import asyncio
import pickle
import sys
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from recall_tui.capture.exchange import Exchange
from recall_tui.config import Settings
from recall_tui.text import plural

_MOST_WAITING = 1 << 30  # Bytes.


@asynccontextmanager
async def writing(settings: Settings, say: Callable[[str], None]) -> AsyncIterator[Callable[[Exchange], None]]:
    """Give a function that takes an exchange and never waits. On leaving, wait until all of them are stored."""
    # In a session of its own it is spared the terminal's signals, and finishes its work even if we are killed.
    process = await asyncio.create_subprocess_exec(
        *(sys.executable, "-P", "-m", "recall_tui.capture.storing"),
        stdin=asyncio.subprocess.PIPE,
        stdout=asyncio.subprocess.PIPE,
        stderr=asyncio.subprocess.DEVNULL,
        start_new_session=True,
    )
    pipe, notes, dropped = process.stdin, process.stdout, 0
    assert pipe and notes
    pipe.write(pickle.dumps(settings))

    def keep(exchange: Exchange) -> None:
        nonlocal dropped
        if pipe.is_closing() or pipe.transport.get_write_buffer_size() > _MOST_WAITING:
            dropped += 1
        else:
            pipe.write(pickle.dumps(exchange))

    async def repeat() -> None:
        async for line in notes:
            say(line.decode(errors="replace").rstrip())

    repeating = asyncio.create_task(repeat())
    try:
        yield keep
    except BaseException:
        repeating.cancel()  # The error says enough.
        raise
    finally:
        pipe.close()
        await process.wait()
    await repeating
    if process.returncode:
        say("The process that stores calls ended early, so the recording is incomplete.")
    if dropped:
        say(f"{plural(dropped, 'request')} went through without being stored.")
