"""A few words that say which tool call a result answers."""

from __future__ import annotations

import json
import re

from recall_tui.analysis.findings.ledger import Ledger
from recall_tui.records import LogTurn
from recall_tui.text import one_line

_PATH_KEYS = ("file_path", "absolute_path", "notebook_path", "path")
_KEYS = ("command", "cmd", "pattern", "query", "url", *_PATH_KEYS, "description", "ref")
_LEADING_CD = re.compile(r"^cd \S+ *(&&|;) *")
_LONGEST_READ = 20_000
_WIDTH = 34


def request_of(ledger: Ledger, result: LogTurn) -> LogTurn | None:
    return ledger.snapshot.turns[result.pair - 1] if 0 < result.pair <= len(ledger.snapshot.turns) else None


def subject(ledger: Ledger, result: LogTurn) -> str:
    request = request_of(ledger, result)
    if request is None:
        return one_line(f"{result.name or 'Result'} in turn {result.seq}", _WIDTH)
    arguments = ledger.log.text(request) if request.chars <= _LONGEST_READ else ""
    return one_line(f"{request.name or result.name} {_target(arguments)}", _WIDTH) or f"Turn {result.seq}"


def names_file(request: LogTurn) -> bool:
    return any(f'"{key}"' in request.head for key in _PATH_KEYS)


def _target(arguments: str) -> str:
    try:
        named = json.loads(arguments)
    except (ValueError, RecursionError):
        return _LEADING_CD.sub("", arguments)
    if not isinstance(named, dict):
        return arguments
    for key in _KEYS:
        value = named.get(key)
        if isinstance(value, list) and value:  # An argv, whose script is last if it starts a shell.
            value = value[-1] if value[1:2] in (["-c"], ["-lc"]) else " ".join(map(str, value))
        if isinstance(value, str) and value:
            return re.split(r"[/\\]", value.rstrip("/\\"))[-1] if key in _PATH_KEYS else _LEADING_CD.sub("", value)
    return ""
