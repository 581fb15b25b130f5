"""A session as the inspector sees it: its turns and calls, and the window at any of them."""

from __future__ import annotations

from bisect import bisect_left
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime, timedelta
from functools import cached_property
from itertools import accumulate
from typing import Any

from recall_tui.analysis.changes import BlockChange, difference
from recall_tui.analysis.lifetimes import Lifetimes
from recall_tui.analysis.totals import Totals, session_totals, subagents_of, totals_of
from recall_tui.errors import RecallError
from recall_tui.pricing import Catalog
from recall_tui.records import (
    Call,
    Compaction,
    GivenDescriptor,
    Kind,
    Logged,
    LoggedQuery,
    LogTurn,
    Origin,
    Record,
    Session,
    Skipped,
    StoredOutput,
    Subagent,
    UnknownRow,
)
from recall_tui.records.log import PROXIED
from recall_tui.records.manifest import Holds
from recall_tui.records.record import R
from recall_tui.session.core import Core
from recall_tui.session.histories import ListedHistory
from recall_tui.session.log import SessionHistory
from recall_tui.session.recorded import as_logged, recorded_window
from recall_tui.text import timestamp
from recall_tui.window import Window, build_window
from recall_tui.window.history import Notes
from recall_tui.window.policy import AS_GIVEN

_KINDS: tuple[type[Record], ...] = (Compaction, Subagent, GivenDescriptor, Skipped, UnknownRow)
_LIVE_FOR = timedelta(seconds=30)


@dataclass(frozen=True)
class Snapshot:
    """A session's log at one instant. It never changes, so any thread may read it."""

    session: Session
    turns: list[LogTurn] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    outputs: list[StoredOutput] = field(default_factory=list)
    queries: list[LoggedQuery] = field(default_factory=list)
    billed: list[Call] = field(default_factory=list)  # With the side calls, and without manifests.
    children: list[Session] = field(default_factory=list)
    records: Mapping[type[Record], list[Logged[Any]]] = field(default_factory=dict)
    lifetimes: Lifetimes = field(default_factory=Lifetimes)
    catalog: Catalog = field(default_factory=lambda: Catalog({}), compare=False)
    with_subagents: Totals | None = None  # None if it has none.

    def logged(self, kind: type[R]) -> list[Logged[R]]:
        return self.records.get(kind, [])

    @property
    def compactions(self) -> list[Logged[Compaction]]:
        return self.logged(Compaction)

    @property
    def oddities(self) -> list[Skipped | UnknownRow]:
        """Lines of its log that were skipped, or were of an unknown type."""
        return [each.record for each in self.logged(Skipped)] + [each.record for each in self.logged(UnknownRow)]

    @property
    def live(self) -> bool:
        return self.session.updated_at > timestamp(datetime.now(UTC) - _LIVE_FOR)

    @cached_property
    def descriptors(self) -> dict[int, int]:
        """The tokens of the first descriptor that a model was given for each turn."""
        return {each.record.turn_seq: each.record.tokens for each in reversed(self.logged(GivenDescriptor))}

    @cached_property
    def _subagents(self) -> dict[str, Session]:
        children = {child.id: child for child in self.children}
        started = ((each.record.tool_call_id, children.get(each.record.session)) for each in self.logged(Subagent))
        return {tool_call_id: child for tool_call_id, child in started if child and tool_call_id}

    def subagent_of(self, turn: LogTurn) -> Session | None:
        return self._subagents.get(turn.tool_call_id) if turn.kind == Kind.TOOL_CALL else None

    @cached_property
    def sizes(self) -> list[int]:
        """The prompt tokens of each call: the provider's count, or ours where it gave none."""
        totals = [0, *accumulate(turn.tokens for turn in self.turns)]

        def ours(call: Call) -> int:
            whole = (run for run in call.manifest.runs if run.holds == Holds.TURNS)
            return call.manifest.tokens or sum(totals[last] - totals[first - 1] for _, first, last in whole)

        return [call.usage.prompt if call.usage else ours(call) for call in self.calls]

    @cached_property
    def costs(self) -> list[float | None]:
        """The price of each call, wherever it was paid for."""
        return [self.catalog.cost(call) for call in self.billed if not call.side]

    @cached_property
    def totals(self) -> Totals:
        return totals_of(self.billed, self.catalog)

    def call_at(self, turn: LogTurn) -> Call | None:
        """The call that produced this turn, or else the first that carried it."""
        if 0 < turn.call <= len(self.calls):
            return self.calls[turn.call - 1]
        first = bisect_left(self.calls, turn.seq, key=lambda call: call.turn_seq)
        for call in self.calls[first : first + 3]:
            if call.could_see(turn.seq):
                return call
        return None

    def turn_at(self, call: Call) -> LogTurn | None:
        """The first turn with any text that this call produced, or else the last that it carried."""
        produced = [turn for turn in self.turns[call.turn_seq : call.turn_seq + 3] if turn.call == call.number]
        if produced:
            return next((turn for turn in produced if turn.chars), produced[0])
        return self.turns[call.turn_seq - 1] if 0 < call.turn_seq <= len(self.turns) else None

    def up_to(self, call: Call) -> Snapshot:
        """Return the session as it was when this call had just replied."""
        last = call.turn_seq
        while last < len(self.turns) and self.turns[last].call == call.number:
            last += 1
        point = max(call.pos, self.turns[last - 1].pos if last else 0)
        return replace(
            self,
            turns=self.turns[:last],
            calls=self.calls[: call.number],
            billed=[each for each in self.billed if each.pos <= call.pos],
            with_subagents=None,
            outputs=[output for output in self.outputs if output.pos <= point],
            queries=[query for query in self.queries if query.at <= call.at],
            lifetimes=self.lifetimes.until(call.number),
        )

    def call(self, number: int) -> Call:
        if not 1 <= number <= len(self.calls):
            known = f"Its calls are 1 to {len(self.calls)}." if self.calls else "It has no model calls."
            raise RecallError(f"{self.session.id} has no call {number}. {known}")
        return self.calls[number - 1]


@dataclass(frozen=True)
class Moment:
    """The window at one point of a session."""

    window: Window
    call: Call | None
    last_turn: int
    notes: Notes
    saved: float | None  # The share of the context's turn tokens that the window does without.
    changes: Sequence[BlockChange] = ()  # Since the previous call.
    cause: str = ""  # Of those changes, where the log tells.


class Inspection:
    """Reads a session as it grows, and writes nothing. Use it from one thread at a time."""

    def __init__(self, core: Core, session: Session) -> None:
        self.core = core
        self.log = core.log(session)
        self.snapshot = Snapshot(session)
        self._together: tuple[list[tuple[int, int]], Totals] = ([], Totals())

    def refresh(self) -> Snapshot:
        """Read what has been appended since the last time."""
        old = self.snapshot
        with self.core.store.frozen():
            session = self.log.refresh()
            if session.epoch != old.session.epoch and session.imported:  # Its file was replaced.
                self.log, old = self.core.log(session), Snapshot(session)
            log, read_to = self.log, old.session.pos if old.records else 0
            settled = max(len(old.calls) - 2, 0)  # The newest calls may since have got their usage.
            turns, calls = list(log.turns()), old.calls[:settled] + log.calls(settled + 1)
            outputs, queries, children = log.outputs(), log.queries(), self.core.sessions.children(session.id)
            records = {kind: old.logged(kind) + log.records(kind, read_to) for kind in _KINDS}
            unchanged = bool(old.records) and session.revision == old.session.revision
            billed = old.billed if unchanged else self.core.store.calls.billed(session.key)
            together = self._with_subagents(session) if children else None
        lifetimes = old.lifetimes.over(log.item, calls, log.sizes(calls))
        self.snapshot = Snapshot(
            session, turns, calls, outputs, queries, billed, children, records, lifetimes, self.core.catalog, together
        )
        _ = self.snapshot.totals  # Prices may have to be loaded, which the thread that draws must not wait for.
        return self.snapshot

    def _with_subagents(self, session: Session) -> Totals:
        family = [session, *subagents_of(self.core.store, session)]
        revisions = [(each.key, each.revision) for each in family]
        if revisions != self._together[0]:
            self._together = (revisions, session_totals(self.core.store, self.core.catalog, *family))
        return self._together[1]

    def at_call(self, call: Call, *, recorded: bool) -> Moment:
        def window_of(each: Call) -> Window:
            return recorded_window(self.log, each) if recorded else self._briefing(self.log.before(each))

        window = window_of(call)
        previous = self.snapshot.calls[call.number - 2] if 1 < call.number <= len(self.snapshot.calls) + 1 else None
        changes = difference(window_of(previous) if previous else Window(()), window)
        compactions = [
            each for each in self.snapshot.compactions if (previous.pos if previous else 0) < each.pos < call.pos
        ]
        if previous and compactions and recorded and not call.ours:
            # A compaction also drops the last reply, which no call had carried yet.
            kept = {turn.seq for turn in window.turns}
            unsent = [
                turn
                for turn in self.snapshot.turns[previous.turn_seq : compactions[-1].turn_seq]
                if turn.seq not in kept
            ]
            changes += [BlockChange(block, None) for block in as_logged(self.log, unsent).blocks]
            changes.sort(key=lambda change: change.after is not None)
        moment = self._moment(window, call, self.log.before(call), call.turn_seq)
        return replace(moment, changes=changes, cause=_cause([each.record for each in compactions], changes, window))

    def at_turn(self, turn: LogTurn | None, *, recorded: bool) -> Moment:
        """The window just after `turn`. After the newest turn, or for None, that is the window of the next call."""
        count = len(self.snapshot.turns)
        history = self.log.now() if turn is None or turn.seq == count else self.log.after(turn)
        if recorded and isinstance(history, ListedHistory):
            window = as_logged(self.log, history.turns)
        else:
            window = self._briefing(history)
        return self._moment(window, None, history, turn.seq if turn else count)

    def _briefing(self, history: SessionHistory) -> Window:
        if self.log.session.format == PROXIED:  # Its window is just what the other agent was given.
            return replace(build_window(history, AS_GIVEN), budget=None)
        return build_window(history, self.core.policy_at(self.log.session, history.point))

    def _moment(self, window: Window, call: Call | None, history: SessionHistory, last: int) -> Moment:
        context = history.turns if isinstance(history, ListedHistory) else self.snapshot.turns[:last]
        whole = sum(turn.tokens for turn in context if turn.kind != Kind.REASONING)
        shown = sum(block.body_tokens for block in window.blocks if block.turn and block.turn.kind != Kind.REASONING)
        return Moment(window, call, last, history.notes, 1 - shown / whole if whole > shown else None)


def _cause(compactions: list[Compaction], changes: list[BlockChange], window: Window) -> str:
    gained, lost = (sum(max(sign * change.tokens, 0) for change in changes) for sign in (1, -1))
    totals = f"+{gained:,} −{lost:,}"
    for record in sorted(compactions, key=lambda record: record.micro):
        trigger = {"auto": "automatic ", "manual": "manual "}.get(record.trigger, "")
        return f"{trigger}{'micro' if record.micro else ''}compaction {totals}"
    rewound = window.origin == Origin.RECONSTRUCTED and any(change.after is None for change in changes)
    return f"another branch {totals}" if rewound else totals
