"""A session up to a point: all that `build_window` may look at."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

from recall_tui.records import Action, Flag, Kind, LogTurn, Pointer, StoredOutput, WorkingState
from recall_tui.store import state

if TYPE_CHECKING:
    from recall_tui.session.log import SessionLog

_PREAMBLE = (Kind.SYSTEM_PROMPT, Kind.TOOL_SCHEMAS)

Exchange = list[LogTurn]
"""Turns that stay or go together, newest first: one reply with the results of its tool calls, or one other turn."""


@dataclass(frozen=True)
class Notes:
    """What a session holds beside its turns."""

    system: str = ""
    tools: str = ""
    state: WorkingState | None = None
    pointers: tuple[Pointer, ...] = ()
    actions: tuple[Action, ...] = ()
    memories: tuple[str, ...] = ()  # The selected ones, most relevant first.
    has_acted: bool = False
    memory_count: int = 0
    output_count: int = 0


class History(ABC):
    log: SessionLog
    point: int
    size: int  # How many turns are in context.
    notes: Notes
    preamble: tuple[LogTurn, ...] = ()  # An imported agent's own system prompt and tool schemas.
    cleared: frozenset[int] = frozenset()  # Results that its own microcompaction had emptied.

    @abstractmethod
    def newest_first(self) -> Iterator[LogTurn]: ...

    @abstractmethod
    def requests(self) -> Iterator[LogTurn]:
        """The turns that are requests, newest first."""

    @abstractmethod
    def turn(self, seq: int) -> LogTurn | None:
        """That turn, if it is in context."""

    @abstractmethod
    def outputs(self) -> Iterator[StoredOutput]:
        """Newest first."""

    @property
    def fresh(self) -> bool:
        """Whether the agent has recorded nothing yet."""
        notes = self.notes
        return not (self.size or notes.state or notes.pointers or notes.has_acted or notes.output_count)

    def holds(self, seq: int) -> bool:
        return self.turn(seq) is not None

    def exchanges(self) -> Iterator[Exchange]:
        """Newest first."""
        exchange: Exchange = []
        awaited: set[int] = set()
        for turn in self.newest_first():
            if exchange and not awaited and not (turn.call and turn.call == exchange[-1].call):
                yield exchange
                exchange = []
            exchange.append(turn)
            if turn.pair:
                if self.holds(turn.pair):
                    awaited.add(turn.pair)
            elif awaited:
                awaited.discard(turn.seq)
        if exchange:
            yield exchange

    def mate(self, turn: LogTurn) -> LogTurn | None:
        """A result's tool call, or a tool call's result."""
        if turn.kind != Kind.TOOL_CALL:
            return self.turn(turn.pair) if turn.pair else None
        later = self.log.store.turns.result_of(self.log.session.key, turn.seq)
        return self.turn(later.seq) if later else None


class StoredHistory(History):
    """Read backward from the store on demand, so that a window costs O(budget) however long the session is."""

    def __init__(self, log: SessionLog, last: int, point: int) -> None:
        self.log, self.point, self._last = log, point, last
        self._store, self._key = log.store, log.session.key
        self.size = last - self._outside()
        preamble = self._store.records.latest(self._key, "preamble", point=point) or {}
        memories = self._store.records.latest(self._key, "memories", point=point) or {}
        self.notes = Notes(
            system=preamble.get("system", ""),
            tools=preamble.get("tools", ""),
            state=state.working_state(self._store, self._key, point),
            pointers=state.pointers(self._store, self._key, point),
            actions=state.open_actions(self._store, self._key, point),
            has_acted=bool(state.last_action_seq(self._store, self._key, point)),
            memories=tuple(memories.get("lines", ())),
            memory_count=memories.get("count", 0),
            output_count=self._store.outputs.count(self._key, point),
        )

    def _outside(self) -> int:
        session = self.log.session
        if not session.outside or self._last >= session.forked_at:
            return session.outside
        return sum(bool(turn.flags & Flag.OUTSIDE) for turn in self.log.turns()[: self._last])

    def newest_first(self) -> Iterator[LogTurn]:
        return self._store.turns.newest_first(self._key, self._last)

    def requests(self) -> Iterator[LogTurn]:
        return self._store.turns.newest_first(self._key, self._last, requests_only=True)

    def turn(self, seq: int) -> LogTurn | None:
        turn = self._store.turns.get(self._key, seq) if seq <= self._last else None
        return None if turn is None or turn.flags & Flag.OUTSIDE else turn

    def holds(self, seq: int) -> bool:
        return seq > self.log.session.forked_at or super().holds(seq)

    def outputs(self) -> Iterator[StoredOutput]:
        return self._store.outputs.newest_first(self._key, self.point)


class ListedHistory(History):
    """The turns that an imported call had in context, so that its branches and compactions stay where they were."""

    def __init__(self, log: SessionLog, turns: list[LogTurn], cleared: Iterable[int] = ()) -> None:
        self.log = log
        self.cleared = frozenset(cleared)
        self.point = 0
        self.preamble = tuple(turn for turn in turns if turn.kind in _PREAMBLE)
        self.turns = turns
        self._messages = [turn for turn in turns if turn.kind not in _PREAMBLE] if self.preamble else turns
        self.size = len(self._messages)
        self.notes = Notes(output_count=sum(1 for turn in turns if turn.output_ref))

    @cached_property
    def _by_seq(self) -> dict[int, LogTurn]:
        return {turn.seq: turn for turn in self._messages}

    def newest_first(self) -> Iterator[LogTurn]:
        return reversed(self._messages)

    def requests(self) -> Iterator[LogTurn]:
        return (turn for turn in reversed(self._messages) if turn.is_request)

    def turn(self, seq: int) -> LogTurn | None:
        return self._by_seq.get(seq)

    def outputs(self) -> Iterator[StoredOutput]:
        refs = (turn.output_ref for turn in reversed(self._messages) if turn.output_ref)
        return filter(None, (self.log.store.outputs.get(self.log.session.key, ref) for ref in refs))
