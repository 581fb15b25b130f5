"""What each large result cost, and what offloading it saved."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import dataclass

from recall_tui.analysis.inspection import Snapshot
from recall_tui.records import Flag, Kind, LoggedQuery

_WORTH_LISTING = 500  # Tokens from which an inline result is listed beside the outputs.


@dataclass(frozen=True)
class OutputUse:
    ref: str
    tool: str
    tokens: int
    turn_seq: int
    queries: tuple[LoggedQuery, ...]

    @property
    def read(self) -> int:
        """The tokens that models took from it, re-reads included."""
        return sum(query.tokens for query in self.queries if query.author == "agent")


def output_uses(snapshot: Snapshot) -> list[OutputUse]:
    """Outputs and other large tool results, largest first."""
    queries: defaultdict[str, list[LoggedQuery]] = defaultdict(list)
    for query in snapshot.queries:
        queries[query.ref].append(query)
    found = [(output.ref, output.tool, output.tokens, output.turn_seq) for output in snapshot.outputs]
    found += [
        (turn.ref, turn.name, turn.tokens, turn.seq)
        for turn in snapshot.turns
        if turn.tokens >= _WORTH_LISTING and turn.kind == Kind.TOOL_RESULT
        if not (turn.output_ref or turn.flags & Flag.PAGE)
    ]
    return sorted((OutputUse(*facts, tuple(queries[facts[0]])) for facts in found), key=lambda use: -use.tokens)
