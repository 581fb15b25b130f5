"""What the demo's scripted model does. Every figure and title in its answers is read from a real tool result."""

from __future__ import annotations

import json
import re
from collections.abc import Sequence
from typing import Any

from recall_tui.agent.demo_prompts import PROMPTS
from recall_tui.agent.scripted import Seen, Use

_REF = re.compile(r"\bout-\d+-\d+")
_FAILURES = (
    'map((.text | split(" ")) as [$time, $_, $path, $status] | select($status >= "500") | {$time, $path})'
    " | group_by(.path)[] | {path: .[0].path, errors: length, from: .[0].time, to: .[-1].time}"
)


def respond(seen: Seen) -> Sequence[str | Use]:
    if seen.prompt not in PROMPTS:
        return _search(seen)
    notes = seen.prompt == PROMPTS[0]
    if not seen.results:
        return [Use("read_file", {"path": "memories.json" if notes else "access.log"})]
    ref = _REF.search(seen.results[0])
    if ref is None:
        return ["That file came back whole, as it is under the threshold. This script needs a lower one."]
    if len(seen.results) == 1:
        query = (
            {"recipe": 2, "params": {"prefix": "incidents/checkout"}}
            if notes
            else {"query": _FAILURES, "mode": "slurp"}
        )
        said = f"That was too large to read, so it was offloaded as {ref[0]}. I'll query it."
        return [said, Use("lro_extract", {"file_path": ref[0], **query})]
    rows = _rows(seen.results[1])
    if notes:
        return [
            f"There are {len(rows)} notes on checkout incidents:\n\n" + "\n".join(f"- {row['title']}" for row in rows)
        ]
    lines = [f"- `{row['path']}` failed **{row['errors']} times** from {row['from']} to {row['to']}." for row in rows]
    return ["\n".join(["Yes.\n", *lines]) if lines else "No request failed."]


def _search(seen: Seen) -> Sequence[str | Use]:
    """Answer any other prompt by looking for its longest word in the first output."""
    word = max(re.findall(r"\w+", seen.prompt), key=len, default="")
    ref = _REF.search(seen.everything)
    if word and ref and not seen.results:
        query = "select(tostring | ascii_downcase | contains($word)) | .title // .text"
        return [Use("lro_extract", {"file_path": ref[0], "query": query, "params": {"word": word.lower()}})]
    titles = [f"- {row}" for row in _rows(seen.results[0])[:5]] if seen.results else []
    found = "\n".join([f"The first matches for “{word}”:\n", *titles]) if titles else f"I found nothing for “{word}”."
    return [f"{found}\n\nI am a script, and can only search. For a real model, type `/model`."]


def _rows(page: str) -> list[Any]:
    return [json.loads(line) for line in page.split("\n") if line.startswith(("{", '"'))]
