"""Reports over 2,000 imported sessions and over a tenth of them, beside agentsview's daily usage."""

from __future__ import annotations

import shutil
import statistics
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benchmarks.importing import isolated
from benchmarks.logs import write_history
from benchmarks.measure import run_command

_SESSIONS = 2_000
_ROUNDS = 3
_OURS = (sys.executable, "-m", "recall_tui")
_REPORTS = {
    "by_tool": ["--by", "tool"],
    "by_file": ["--by", "file"],
    "by_session": ["--by", "session"],
    "by_day": ["--by", "day"],
    "a_month_of_one_project": ["--since", "30d", "--project", "project-1"],
}


def run() -> dict[str, Any]:
    if not shutil.which("unshare"):
        return {"skipped": "It is run without a network, which needs Linux's unshare."}
    with tempfile.TemporaryDirectory() as name:
        whole, tenth = Path(name, "whole"), Path(name, "tenth")
        for home, sessions in ((whole, _SESSIONS), (tenth, _SESSIONS // 10)):
            write_history(home, sessions)
            for command in ("import", "report"):
                run_command(*isolated(home, [*_OURS, command]))
        commands = {label: isolated(whole, [*_OURS, "report", *flags]) for label, flags in _REPORTS.items()}
        commands["by_tool_over_a_tenth"] = isolated(tenth, [*_OURS, "report"])
        commands["audit"] = isolated(whole, [*_OURS, "audit"])
        if peer := shutil.which("agentsview"):
            run_command(*isolated(whole, [peer, "sync"]))
            commands["agentsview"] = isolated(whole, [peer, "usage", "daily", "--all", "--no-sync", "--offline"])
        result: dict[str, Any] = _in_turns(commands)
        if peer:
            result["agentsview"]["times_ours"] = round(result["agentsview"]["seconds"] / result["by_day"]["seconds"], 2)
        else:
            result["agentsview"] = {"skipped": "pip install agentsview, and put it on PATH"}
        return {"sessions": _SESSIONS} | result


def _in_turns(commands: dict[str, Sequence[str]]) -> dict[str, dict[str, float]]:
    """Return each whole command's median time and memory. They take turns, so that a busy machine slows them alike."""
    rounds = [{label: run_command(*command)[1] for label, command in commands.items()} for _ in range(_ROUNDS)]
    return {
        label: {figure: statistics.median(each[label][figure] for each in rounds) for figure in ("seconds", "peak_mb")}
        for label in commands
    }
