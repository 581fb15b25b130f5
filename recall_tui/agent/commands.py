"""Running a shell command."""

from __future__ import annotations

import asyncio
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from recall_tui.agent.keys import tool_environment
from recall_tui.system import kill_group, tethered
from recall_tui.text import decode
from recall_tui.tools.tool import Tool, ToolResult, function_tool

_SECONDS = 120
_LONGEST_SECONDS = 3_600
_MOST_BYTES = 64 * 2**20


def shell_tool(folder: Path) -> Tool:
    async def shell(command: str, timeout: int = _SECONDS) -> ToolResult:
        return await run_command(command, folder, min(max(timeout, 1), _LONGEST_SECONDS))

    return function_tool(
        shell,
        "Run a shell command in the workspace. The timeout is in seconds.",
        permission="shell",
        preview=lambda command, **_: command,
    )


async def run_command(command: str, folder: Path, seconds: float = _SECONDS) -> ToolResult:
    """Run a command and collect its output. Whatever it started ends with it, however it ends."""
    with tempfile.TemporaryFile() as output:  # A pipe would stay open for as long as any daemon that it started.
        process = subprocess.Popen(
            tethered([shutil.which("bash") or "sh", "-c", command]),
            cwd=folder,
            env=tool_environment(),
            stdin=subprocess.DEVNULL,
            stdout=output,
            stderr=output,
            start_new_session=True,
        )
        deadline, problem = time.monotonic() + seconds, ""
        try:
            while process.poll() is None and not problem:
                await asyncio.sleep(0.01)
                if time.monotonic() > deadline:
                    problem = f"Timed out after {seconds:g} s, and was ended."
                elif os.fstat(output.fileno()).st_size > _MOST_BYTES:
                    break
        finally:
            kill_group(process.pid)
            process.wait()
        output.seek(0)
        data = output.read(_MOST_BYTES)
        if output.read(1):
            problem = f"Printed over {_MOST_BYTES >> 20} MiB. The rest is lost."
    problem = problem or (f"Exit code {process.returncode}" if process.returncode else "")
    if problem:
        return ToolResult(f"{problem}\n{decode(data)}".rstrip(), error=True)
    return ToolResult(decode(data), original=data)
