"""A headless run's progress, on stderr, and its answers to questions of permission."""

from __future__ import annotations

from collections.abc import Collection

from recall_tui.agent.listener import Answer, Listener, Question
from recall_tui.cli.common import warn
from recall_tui.records import LogTurn


class ProgressPrinter(Listener):
    def __init__(self, allowed: Collection[str]) -> None:
        self._allowed = allowed

    def turn(self, turn: LogTurn) -> None:
        name = " ".join(filter(None, (turn.label, turn.name, turn.output_ref)))
        warn(f"{turn.seq} {name}: {turn.tokens:,} tokens")

    def notice(self, message: str) -> None:
        warn(message)

    async def ask(self, question: Question) -> Answer:
        needed = [question.permission.partition(":")[0]]
        if question.repeat:
            needed.append("repeat")
        if missing := [name for name in needed if name not in self._allowed]:
            why = ", as the same call was interrupted and may have taken effect" if question.repeat else ""
            warn(f"Denied {question.tool}{why}. To allow it, pass --allow {missing[0]}.")
            return Answer.DENY
        return Answer.ONCE
