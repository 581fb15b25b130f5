"""The line or two that stands for an aged turn: what it was, the names in it, and how to get it back."""

from __future__ import annotations

import json
import re
from collections import Counter
from typing import Any

from recall_tui.records import Flag, Kind, LogTurn
from recall_tui.text import one_line

_NAME = re.compile(r"[A-Za-z_][\w./-]{4,118}\w", re.ASCII)
_CODE_LIKE = re.compile(r"[_./\d]|[a-z][A-Z]")
_SCANNED_CHARS = 400_000
_NAMES = 20
_START_CHARS = 80


def names(text: str, limit: int) -> list[str]:
    """The most-used paths and symbols."""
    counts = Counter(_NAME.findall(text[:_SCANNED_CHARS]))
    return [name for name, _ in counts.most_common() if _CODE_LIKE.search(name)][:limit]


def stub(turn: LogTurn, text: str) -> str:
    if turn.kind == Kind.TOOL_CALL:
        return _call_stub(turn, text)
    start = one_line(text, _START_CHARS)
    mentioned = [name for name in names(text, _NAMES) if name not in start]
    failed = "failed, " if turn.flags & Flag.ERROR else ""
    head = f"[{failed}{turn.tokens:,} tokens, in full at {turn.ref}] {start}"
    return f"{head}\nMentions: {' '.join(mentioned)}" if mentioned else head


def _call_stub(turn: LogTurn, text: str) -> str:
    """Still a JSON object, since providers refuse other arguments, with the short values whole."""
    try:
        arguments = json.loads(text)
    except (ValueError, RecursionError):
        arguments = None
    if not isinstance(arguments, dict):
        arguments = {"input": text}
    short = {one_line(key, _START_CHARS): _shorten(value) for key, value in list(arguments.items())[:8]}
    return json.dumps(short | {"_in_full_at": turn.ref}, ensure_ascii=False)


def _shorten(value: Any) -> Any:
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return value if len(text) <= 2 * _START_CHARS else one_line(text, _START_CHARS)
