"""A session as the inspector sees it: its turns and calls, and the window at any of them."""

from __future__ import annotations

from bisect import bisect_left
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate

from recall_tui.api.core import Core
from recall_tui.errors import RecallError
from recall_tui.records import Call, Kind, LoggedQuery, LogTurn, Record, Session, StoredOutput
from recall_tui.window import History, Window, build_window, recorded_window
from recall_tui.window.history import ListedHistory, Notes
from recall_tui.window.recorded import reconstructed_window


@dataclass(frozen=True)
class Snapshot:
    """A session's log at one instant. It never changes, so any thread may read it."""

    session: Session
    turns: list[LogTurn] = field(default_factory=list)
    calls: list[Call] = field(default_factory=list)
    outputs: list[StoredOutput] = field(default_factory=list)
    queries: list[LoggedQuery] = field(default_factory=list)
    compactions: list[Record] = field(default_factory=list)
    costs: list[float | None] = field(default_factory=list)  # One for each call.

    @cached_property
    def sizes(self) -> list[int]:
        """The prompt tokens of each call: the provider's count, or ours where it gave none."""
        totals = [0, *accumulate(turn.tokens for turn in self.turns)]

        def ours(call: Call) -> int:
            return call.extra.get("tokens") or sum(
                totals[last] - totals[first - 1] for first, last in call.context or ()
            )

        return [call.usage.prompt if call.usage else ours(call) for call in self.calls]

    def call_at(self, turn: LogTurn) -> Call | None:
        """The call that produced this turn, or else the first that carried it."""
        if 0 < turn.call <= len(self.calls):
            return self.calls[turn.call - 1]
        first = bisect_left(self.calls, turn.seq, key=lambda call: call.turn_seq)
        for call in self.calls[first : first + 3]:
            if call.context is None or any(low <= turn.seq <= high for low, high in call.context):
                return call
        return None

    def turn_at(self, call: Call) -> LogTurn | None:
        """The first turn that this call produced, or else the last that it carried."""
        produced = self.turns[call.turn_seq : call.turn_seq + 1]
        if produced and produced[0].call == call.number:
            return produced[0]
        return self.turns[call.turn_seq - 1] if 0 < call.turn_seq <= len(self.turns) else None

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


class Inspection:
    """Use it from one thread at a time."""

    def __init__(self, core: Core, session: Session) -> None:
        self.core = core
        self.log = core.log(session)
        self.snapshot = Snapshot(session)

    def refresh(self) -> Snapshot:
        """Read what has been appended since the last time."""
        store, old = self.core.store, self.snapshot
        with store.db.reading():
            session = store.sessions.current(old.session.key)
            if session.epoch != old.session.epoch and session.imported:  # Its file was replaced.
                self.log, old = self.core.log(session), Snapshot(session)
            self.log.session = session
            settled = max(len(old.calls) - 2, 0)  # The newest calls may since have got their usage.
            new_calls = store.calls.all(session.key, settled + 1)
            turns = list(self.log.turns())
            outputs = list(store.outputs.newest_first(session.key))
            queries = store.queries.all(session.key)
            compactions = store.records.all(session.key, "compaction")
        costs = old.costs[:settled] + [self.core.catalog.cost(call) for call in new_calls]
        self.snapshot = Snapshot(session, turns, old.calls[:settled] + new_calls, outputs, queries, compactions, costs)
        return self.snapshot

    def at_call(self, call: Call, *, recorded: bool) -> Moment:
        history = self.log.before(call)
        window = recorded_window(self.log, call) if recorded else self._briefing(history)
        return self._moment(window, call, history, call.turn_seq)

    def at_turn(self, turn: LogTurn | None, *, recorded: bool) -> Moment:
        """The window just after `turn`. After the newest turn, or for None, that is the window of the next call."""
        count = len(self.snapshot.turns)
        history = self.log.now() if turn is None or turn.seq == count else self.log.after(turn)
        if recorded and isinstance(history, ListedHistory):
            window = reconstructed_window(self.log, history.turns)
        else:
            window = self._briefing(history)
        return self._moment(window, None, history, turn.seq if turn else count)

    def _briefing(self, history: History) -> Window:
        return build_window(history, self.core.policy_at(self.log.session, history.point))

    def _moment(self, window: Window, call: Call | None, history: History, last: int) -> Moment:
        context = history.turns if isinstance(history, ListedHistory) else self.snapshot.turns[:last]
        whole = sum(turn.tokens for turn in context if turn.kind != Kind.REASONING)
        shown = sum(block.body_tokens for block in window.blocks if block.turn and block.turn.kind != Kind.REASONING)
        return Moment(window, call, last, history.notes, 1 - shown / whole if whole > shown else None)
