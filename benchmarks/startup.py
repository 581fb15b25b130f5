"""How soon the command answers, beside a bare interpreter and an empty Textual app, in a real terminal."""

from __future__ import annotations

import json
import os
import pty
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path
from statistics import median
from typing import Any

from benchmarks.logs import SAMPLE
from benchmarks.measure import median_seconds
from recall_tui import Client

_EMPTY_APP = """
from textual.app import App
from textual.widgets import Label
class Empty(App):
    def compose(self): yield Label("Sessions")
Empty().run()
"""
_SESSIONS = 1_000


def until_shown(command: list[str], text: bytes, environment: dict[str, str]) -> float:
    """The seconds until a program has written `text` to its terminal."""
    ours, its = pty.openpty()
    began, shown = time.perf_counter(), b""
    with subprocess.Popen(command, stdin=its, stdout=its, stderr=its, env=environment) as process:
        os.close(its)
        while text not in shown:
            shown += os.read(ours, 65_536)
        seconds = time.perf_counter() - began
        process.kill()
    os.close(ours)
    return seconds


def run() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as home:
        environment = {"HOME": home, "TERM": "xterm-256color", "COLUMNS": "160", "LINES": "45"}
        ours = [str(Path(sys.executable).with_name("recall-tui"))]
        with Client(local_dir=f"{home}/many", agent=True) as client:
            for number in range(_SESSIONS):
                with client.resume(f"agent-{number}") as agent:
                    agent.record_turn("user", f"Request number {number}")
        payload = {"tool_name": "Bash", "tool_input": {"command": "ls"}, "tool_response": {"stdout": "ok"}}
        call = partial(subprocess.run, env=environment, check=True, capture_output=True)
        commands = {
            "python": partial(call, [sys.executable, "-c", ""]),
            "help": partial(call, [*ours, "--help"]),
            "small_hook": partial(call, [*ours, "hook", "claude-code"], input=json.dumps(payload).encode()),
        }
        times = dict(zip(commands, median_seconds(*commands.values(), rounds=9), strict=True))
        call([*ours, "import", str(SAMPLE)])
        screens = {
            "empty_textual_app": ([sys.executable, "-c", _EMPTY_APP], b"Sessions"),
            "first_screen": (ours, b"Sessions"),
            "list_of_1000_sessions": ([*ours, "--store", f"{home}/many"], b"Request number"),
        }
        rounds = [[until_shown(*screen, environment) for screen in screens.values()] for _ in range(7)]
        times |= dict(zip(screens, map(median, zip(*rounds, strict=True)), strict=True))
    return {f"{name}_seconds": round(seconds, 3) for name, seconds in times.items()}
