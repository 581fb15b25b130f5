"""Which turns a window holds, and in which form.

Every cut lies on a grid over the session's running token total. It therefore moves rarely and in large steps, which
keeps the prompt cache warm, and it needs no state from the previous window.
"""

from __future__ import annotations

import itertools
from collections.abc import Callable, Iterable, Iterator

from recall_tui.records import Kind, LogTurn
from recall_tui.window.blocks import Block
from recall_tui.window.forms import Ageing, Forms
from recall_tui.window.history import Exchange, History
from recall_tui.window.policy import Policy

LEAST_TURN = 20
"""The tokens of the smallest excerpt: a bare heading and a ref."""

_RECENT_SHARE = 0.6  # Of a full window, the part that is set aside for whole recent turns.
_CELLS = 8  # Grid cells in one budget.
_UNMASKED_RESULTS = 10

Chosen = dict[int, Block | None]
"""By seq. None is a turn that was reached and leaves no block."""


class Selection:
    def __init__(self, history: History, policy: Policy, forms: Forms) -> None:
        self._history = history
        self._policy = policy
        self._forms = forms
        self._unread = history.exchanges()
        self._read: list[Exchange] = []
        self._newest = next(self._exchanges(), [])
        self._request = next((turn for turn in history.requests() if turn.role == "user"), None)
        self._cell_size = policy.budget // _CELLS
        self._cut = self._policy_cut()

    def required(self, room: int) -> list[Block]:
        """The newest exchange, the current request and the pins; or as many of them as `room` has excerpts for."""
        if not self._newest:
            return []
        history = self._history
        essential = [self._newest[0], history.mate(self._newest[0]), self._request]
        pinned = list(filter(None, map(history.turn, sorted(self._policy.pins))))
        mates = [history.mate(turn) for turn in pinned]
        for wanted in ([*essential, *self._newest, *pinned, *mates], [*essential, *self._newest], essential):
            turns = {turn.seq: turn for turn in wanted if turn}
            if len(turns) * LEAST_TURN <= room:
                break
        return [self._forms.whole(turn) for turn in turns.values()]

    def fill(self, required: list[Block], room: int) -> tuple[list[Block], int]:
        """The turns in order, with `room` more tokens spent on them, and how many earlier turns are left out."""
        chosen: Chosen = {block.turn.seq: block for block in required if block.turn}
        if all(turn.seq in chosen for turn in self._newest):
            chosen = self._everything(chosen, room) or self._under_pressure(chosen, room)
        reached = [turn.seq for exchange in self._read for turn in exchange]
        earlier = sorted(chosen.keys() - reached)
        blocks = [block for seq in itertools.chain(earlier, reversed(reached)) if (block := chosen.get(seq))]
        return self._forms.without_repeats(blocks), self._history.size - len(chosen)

    def _everything(self, required: Chosen, room: int) -> Chosen | None:
        """The whole history as the policy ages it, if that fits."""
        chosen = dict(required)
        for exchange in self._exchanges():
            form = self._aged if exchange[-1].offset < self._cut else self._forms.whole
            for turn in exchange:
                if turn.seq not in chosen:
                    block = chosen[turn.seq] = form(turn)
                    room -= block.tokens if block else 0
            if room < 0:
                return None
        return chosen

    def _under_pressure(self, required: Chosen, room: int) -> Chosen:
        """Recent turns whole; then earlier requests; then stubs of the other turns, as far back as they reach."""
        chosen = dict(required)
        spent = sum(block.tokens for block in required.values() if block)
        # The recent turns keep their share even while they do not fill it, so the older part changes only at a cut.
        for_recent = max(int((room + spent) * _RECENT_SHARE) - spent, 0)
        cells = self._cells(self._exchanges())
        recent = itertools.takewhile(lambda cell: cell[-1].offset >= self._cut, self._cells(self._exchanges()))
        taken, _ = _take(recent, self._forms.whole, chosen, for_recent)
        requests = self._cells([turn] for turn in self._history.requests())
        _, room = _take(requests, self._older_request, chosen, room - for_recent)
        _take(itertools.islice(cells, taken, None), self._squeezed, chosen, room)
        return chosen

    def _aged(self, turn: LogTurn) -> Block | None:
        if self._policy.strategy == "mask":
            masked = turn.kind == Kind.TOOL_RESULT and turn.seq not in self._policy.pins
            return (
                self._forms.placeholder(turn, "masked: not among the newest results")
                if masked
                else self._forms.whole(turn)
            )
        if turn.kind == Kind.MESSAGE or turn.kind == Kind.SUMMARY:
            return self._forms.whole(turn)
        return self._forms.aged(turn, Ageing.BY_POLICY)

    def _squeezed(self, turn: LogTurn) -> Block | None:
        return self._forms.aged(turn, Ageing.BY_BUDGET)

    def _older_request(self, turn: LogTurn) -> Block | None:
        block = self._forms.whole(turn)
        return block if block.tokens <= self._cell_size else self._squeezed(turn)

    def _policy_cut(self) -> int:
        """The offset below which the policy ages turns even when there is room for them."""
        policy = self._policy
        if policy.strategy == "mask":
            results = (each[-1].offset for each in self._exchanges() for turn in each if turn.kind == Kind.TOOL_RESULT)
            return next(itertools.islice(results, _UNMASKED_RESULTS - 1, None), 0)
        if policy.strategy == "offload" or not self._newest:
            return 0
        return (self._unseen_from() - policy.keep) // policy.step * policy.step

    def _unseen_from(self) -> int:
        """Where the latest reply starts. The model has yet to see what follows, so none of that may age."""
        start = self._newest[-1]
        horizon = start.offset - self._policy.budget
        for exchange in itertools.islice(self._exchanges(), 1, None):
            same_reply = start.call and exchange[-1].call == start.call
            if (start.role == "assistant" and not same_reply) or start.offset < horizon:
                break
            start = exchange[-1]
        return start.offset

    def _exchanges(self) -> Iterator[Exchange]:
        """Yield the exchanges, newest first. Each is read from the history once, when it is first reached."""
        for index in itertools.count():
            if index == len(self._read):
                self._read += itertools.islice(self._unread, 1)
                if index == len(self._read):
                    return
            yield self._read[index]

    def _cells(self, exchanges: Iterable[Exchange]) -> Iterator[list[LogTurn]]:
        for _, cell in itertools.groupby(exchanges, lambda exchange: exchange[-1].offset // self._cell_size):
            yield list(itertools.chain.from_iterable(cell))


def _take(
    cells: Iterable[list[LogTurn]], form: Callable[[LogTurn], Block | None], chosen: Chosen, room: int
) -> tuple[int, int]:
    """Add whole cells to `chosen` until one does not fit. Returns how many did, and the room that is left."""
    taken = 0
    for cell in cells:
        added = {turn.seq: form(turn) for turn in cell if turn.seq not in chosen}
        cost = sum(block.tokens for block in added.values() if block)
        if cost > room:
            break
        chosen.update(added)
        room -= cost
        taken += 1
    return taken, room
