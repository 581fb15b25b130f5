"""What each model call needed to have seen: names in its tool calls that it can only have got from a tool result."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from recall_tui.analysis.inspection import Snapshot
from recall_tui.records import Kind, LogTurn
from recall_tui.session.log import SessionLog
from recall_tui.window import Block
from recall_tui.window.stubs import names_in

_SPOKEN = (Kind.MESSAGE, Kind.INJECTED, Kind.SUMMARY, Kind.TOOL_CALL, Kind.TOOL_RESULT)
_LEAST_LENGTH = 8  # Shorter names are too easy to guess.
_OUR_REF = re.compile(r"(out-\d+|turn)-\d+")


@dataclass(frozen=True)
class Need:
    name: str
    call: int
    origin: LogTurn  # The tool result in which it first appeared.


def needs_by_call(log: SessionLog, snapshot: Snapshot) -> dict[int, list[Need]]:
    used = {turn.seq: _names(log, turn) for turn in snapshot.turns if turn.kind == Kind.TOOL_CALL}
    wanted = {
        name for names in used.values() for name in names if len(name) >= _LEAST_LENGTH and not _OUR_REF.match(name)
    }
    holders: defaultdict[str, list[LogTurn]] = defaultdict(list)
    for turn in snapshot.turns:
        if turn.kind in _SPOKEN:
            for name in wanted.intersection(used.get(turn.seq) or _names(log, turn)):
                holders[name].append(turn)
    needs: defaultdict[int, dict[str, Need]] = defaultdict(dict)
    for seq, names in used.items():
        if number := snapshot.turns[seq - 1].call:
            call = snapshot.calls[number - 1]
            for name in names:
                origin = next((turn for turn in holders[name] if call.could_see(turn.seq)), None)
                if origin and origin.kind == Kind.TOOL_RESULT:
                    needs[number][name] = Need(name, number, origin)
    return {number: list(found.values()) for number, found in needs.items()}


def unseen(needs: Sequence[Need], blocks: Sequence[Block]) -> list[Need]:
    if not needs:
        return []
    text = "\n".join([block.text for block in blocks])
    return [need for need in needs if need.name not in text]


def _names(log: SessionLog, turn: LogTurn) -> list[str]:
    text = log.text(turn)
    return names_in("\n".join(unescaped(text)) if turn.kind == Kind.TOOL_CALL else text)


def unescaped(arguments: str) -> list[str]:
    """List the strings in a tool call's arguments."""
    with suppress(ValueError, RecursionError):  # Some tools take free text.
        return list(_strings(json.loads(arguments)))
    return [arguments]


def _strings(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _strings(item)
