"""Claude Code logs of any size, made from the sample session."""

from __future__ import annotations

import json
import re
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
