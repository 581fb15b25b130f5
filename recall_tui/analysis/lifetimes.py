"""How many calls carried each block. Its tokens times that number is its lifetime cost."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Sequence
from itertools import accumulate

from recall_tui.records import Call
from recall_tui.session.log import SessionLog
from recall_tui.session.recorded import recorded_window
from recall_tui.window import Block, Form


class Lifetimes:
    def __init__(self) -> None:
        self._counted = 0
        self._steps: Counter[int] = Counter()  # By seq: how many more imported calls carry it than the turn before.
        self._imported: list[int] = []
        self._sent: Counter[Hashable] = Counter()

    def add(self, log: SessionLog, calls: Sequence[Call]) -> None:
        """Count the calls that have not been counted yet."""
        new, self._counted = calls[self._counted :], len(calls)
        for call in new:
            if call.context is None:
                self._sent.update(map(_key, recorded_window(log, call).blocks))
        if new:
            self.add_imported(new)

    def add_imported(self, calls: Sequence[Call]) -> None:
        """The part of `add` that needs no reading."""
        for call in calls:
            for first, last in call.context or ():
                self._steps[first] += 1
                self._steps[last + 1] -= 1
            for seq in call.extra.get("cleared", ()):
                self._steps[seq] -= 1
                self._steps[seq + 1] += 1
        self._imported = list(accumulate(self._steps[seq] for seq in range(max(self._steps, default=0) + 1)))

    def carried_whole(self, seq: int) -> int:
        imported = self._imported[seq] if seq < len(self._imported) else 0
        return imported + self._sent[seq, Form.INLINE]

    def calls(self, block: Block) -> int:
        if block.turn and block.form is Form.INLINE:
            return self.carried_whole(block.turn.seq)
        return self._sent[_key(block)]

    def cost(self, block: Block) -> int:
        return block.tokens * self.calls(block)


def _key(block: Block) -> Hashable:
    return (block.turn.seq, block.form) if block.turn else (block.kind, block.text)
