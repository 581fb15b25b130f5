"""A cold import and the first report beside two other readers of Claude Code logs, and the app on a 100 MB log."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.logs import write_log
from benchmarks.measure import median_seconds, run_command

_OFFLINE = ("unshare", "-rn")
_AGENTSVIEW = {"AGENTSVIEW_TELEMETRY_ENABLED": "0", "AGENTSVIEW_DISABLE_UPDATE_CHECK": "1", "AGENTSVIEW_NO_DAEMON": "1"}


def run(logs: Sequence[Path] = ()) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        small, large = (write_log(scratch / f"{size}.jsonl", megabytes=size) for size in (10, 100))
        result = {"beside_peers": _beside_peers(scratch, logs or [small])}
        for label, log in {"10_mb": small, "100_mb": large, "one_90_mb_line": _one_line(scratch)}.items():
            result[label] = run_command(sys.executable, "-m", "recall_tui", "--store", scratch / label, "import", log)[
                1
            ]
        output, process = run_command(sys.executable, "-m", "benchmarks.first_screen", scratch / "app", large)
        return result | {"app_on_100_mb": json.loads(output) | {"peak_mb": process["peak_mb"]}}


def isolated(home: Path, command: Sequence[str]) -> list[str]:
    """The command with this home folder, no other settings and no network. agentsview is told to keep all results."""
    (home / ".agentsview").mkdir(exist_ok=True)
    (home / ".agentsview" / "config.toml").write_text("result_content_blocked_categories = []\n")
    environment = {"HOME": str(home), "PATH": os.environ["PATH"], **_AGENTSVIEW}
    return ["env", "-i", *(f"{name}={value}" for name, value in environment.items()), *_OFFLINE, *command]


def _one_line(scratch: Path) -> Path:
    result = {
        "type": "tool_result",
        "tool_use_id": "t",
        "content": "".join(f"line {n} of the output\n" for n in range(3_350_000)),
    }
    row = {
        "type": "user",
        "uuid": "u",
        "parentUuid": None,
        "sessionId": "s",
        "message": {"role": "user", "content": [result]},
    }
    (scratch / "line.jsonl").write_text(json.dumps(row) + "\n")
    return scratch / "line.jsonl"


def _beside_peers(scratch: Path, logs: Sequence[Path]) -> dict[str, Any]:
    """Each run has a fresh home folder and no network. A peer that rejects rows has done less work."""
    rejected: dict[str, int] = {}

    def cold(*command: str) -> None:
        home = Path(tempfile.mkdtemp(dir=scratch))
        project = home / ".claude" / "projects" / "-home-dev-shop"
        project.mkdir(parents=True)
        copies = [str(shutil.copy(log, project)) for log in logs]
        operands = {"LOGS": copies, "FOLDER": [str(project)]}
        words = [word for part in command for word in operands.get(part, [part])]
        done = subprocess.run(isolated(home, words), check=True, capture_output=True)
        if "recall_tui" in command:
            subprocess.run(isolated(home, [*command[:3], "report"]), check=True, capture_output=True)
        rejected[Path(command[0]).name] = done.stdout.count(b"validation error")

    if not shutil.which("unshare"):
        return {"skipped": "The peers are run without a network, which needs Linux's unshare."}
    commands = {"recall-tui": (sys.executable, "-m", "recall_tui", "import", "LOGS")}
    result: dict[str, Any] = {"megabytes": round(sum(log.stat().st_size for log in logs) / 1e6, 1)}
    for peer, argument in {"claude-code-log": "FOLDER", "agentsview": "sync"}.items():
        if found := shutil.which(peer):
            commands[peer] = (found, argument)
        else:
            result[peer] = {"skipped": f"pip install {peer}, and put it on PATH"}
    times = median_seconds(*(partial(cold, *command) for command in commands.values()))
    return result | {
        name: {
            "seconds": round(seconds, 2),
            "times_ours": round(seconds / times[0], 2),
            "rejected": rejected.get(name, 0),
        }
        for name, seconds in zip(commands, times, strict=True)
    }
