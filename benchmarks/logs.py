"""Claude Code logs of any size, made from the sample session."""

from __future__ import annotations

import json
import os
import re
import sys
import uuid
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

SAMPLE = Path(__file__).parent.parent / "sample_data" / "session.jsonl"
_ID = re.compile(r'"(?:uuid|parentUuid|logicalParentUuid|id|tool_use_id)": ?"')
# Real logs have these on every row, and claude-code-log skips a row without them.
_USUAL_FIELDS = {"userType": "external", "version": "2.0.0", "isSidechain": False, "cwd": "/home/dev/shop"}


def write_log(path: Path, *, megabytes: float = 0, calls: int = 0) -> Path:
    """Its main thread again and again, as one conversation with a compaction in each round and no repeated result."""
    rows = [row for row in map(json.loads, SAMPLE.read_text(encoding="utf-8").splitlines()) if row.get("uuid")]
    rows = [_USUAL_FIELDS | row for row in rows if not row.get("isSidechain")]
    last, size, replies = None, 0, set()
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8") as file:
        for round_ in count():
            for index, row in enumerate(rows):
                row = json.loads(_ID.sub(rf"\g<0>r{round_}-", json.dumps(row)))
                if index == 0:
                    row["parentUuid"] = last
                content = row.get("message", {}).get("content")
                for block in content if isinstance(content, list) else ():
                    if isinstance(block.get("content"), str):
                        block["content"] += f"\n(round {round_})"
                if row["type"] == "assistant":
                    row["message"]["type"] = "message"
                    replies.add(row["message"]["id"])
                if size >= megabytes * 1e6 and len(replies) > calls:
                    return path
                size += file.write(json.dumps(row) + "\n")
                last = row["uuid"]
    return path


def write_history(home: Path, logs: int = 2_000) -> list[Path]:
    """Claude Code logs in their usual folder, over 20 projects and the last 90 days. No two share an id or a result.

    Most have 5 to 30 calls, and every hundredth has 300.
    """
    home.mkdir(parents=True, exist_ok=True)
    templates = {calls: write_log(home / "template.jsonl", calls=calls).read_text() for calls in (5, 10, 20, 30, 300)}
    (home / "template.jsonl").unlink()
    paths = []
    for number in range(logs):
        name, project = str(uuid.UUID(int=number + 1, version=4)), f"project-{number % 20}"
        when = datetime.now(UTC) - timedelta(days=1 + 90 * number // logs)
        text = templates[(5, 10, 20, 30)[number % 4] if number % 100 else 300]
        text = _ID.sub(rf"\g<0>s{number}-", text).replace("(round ", f"(session {number}, round ")
        text = re.sub(r'"sessionId": "[^"]*"', f'"sessionId": "{name}"', text)
        text = re.sub(r'"cwd": "[^"]*"', f'"cwd": "/home/dev/{project}"', text)
        text = re.sub(r'"timestamp": "[\d-]{10}', f'"timestamp": "{when:%Y-%m-%d}', text)
        text = text.replace('"requestId": "', f'"requestId": "s{number}-')
        paths.append(path := home / ".claude" / "projects" / f"-home-dev-{project}" / f"{name}.jsonl")
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
        os.utime(path, (when.timestamp(), when.timestamp()))
    return paths


if __name__ == "__main__":  # python -m benchmarks.logs HOME [LOGS]
    write_history(Path(sys.argv[1]), *map(int, sys.argv[2:]))
