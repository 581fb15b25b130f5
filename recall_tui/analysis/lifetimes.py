"""Which calls carried each block. Its tokens times their number is its lifetime cost."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field, replace

from recall_tui.records import Call, Form, Manifest
from recall_tui.records.manifest import Run
from recall_tui.session.log import SessionLog
from recall_tui.session.recorded import blocks_of
from recall_tui.session.sizes import Sizes
from recall_tui.window import Block


@dataclass
class _Carriage:
    """It only grows, so the snapshots of one session share it."""

    toggles: defaultdict[Hashable, list[int]] = field(default_factory=lambda: defaultdict(list))  # In, out, in…
    dropped: list[int] = field(default_factory=list)
    present: Counter[Hashable] = field(default_factory=Counter)
    latest: Manifest | None = None

    def add(self, log: SessionLog, manifest: Manifest) -> None:
        index, dropped, changed = len(self.dropped), 0, {}
        for (holds, number), times in manifest.change_from(self.latest).items():
            for block in blocks_of(log, Run(holds, number, number)) if times else ():
                changed[_key(block)] = block
                self.present[_key(block)] += times
        for key, block in changed.items():
            was_in = len(self.toggles[key]) % 2 == 1
            if was_in != (self.present[key] > 0):
                self.toggles[key].append(index)
                if was_in and block.turn and block.form is Form.INLINE:
                    dropped += block.turn.tokens
        self.dropped.append(dropped)
        self.latest = manifest


@dataclass(frozen=True)
class Lifetimes:
    """Over a session's first `count` calls, which are named by index: their number less one."""

    count: int = 0
    sizes: Sizes = field(default_factory=Sizes)
    _carriage: _Carriage = field(default_factory=_Carriage)

    def over(self, log: SessionLog, calls: Sequence[Call]) -> Lifetimes:
        """Return those over `calls`, reading only the manifests that have not been read yet."""
        for call in calls[len(self._carriage.dropped) :]:
            self._carriage.add(log, call.manifest)
        return replace(self, count=len(calls), sizes=log.sizes())

    def until(self, count: int) -> Lifetimes:
        return replace(self, count=count)

    def dropped(self, call: int) -> int:
        """Return the tokens of the whole turns that the previous call had and this one has not."""
        return self._carriage.dropped[call]

    def spans(self, seq: int) -> list[range]:
        """Return the calls that carried a turn whole."""
        return self._spans((seq, Form.INLINE), min(self.count, self.sizes.until(seq)))

    def carried_whole(self, seq: int) -> int:
        return sum(map(len, self.spans(seq)))

    def calls(self, block: Block) -> int:
        if block.turn and block.form is Form.INLINE:
            return self.carried_whole(block.turn.seq)
        return sum(map(len, self._spans(_key(block), self.count)))

    def cost(self, block: Block) -> int:
        return block.tokens * self.calls(block)

    def _spans(self, key: Hashable, end: int) -> list[range]:
        edges = [*(edge for edge in self._carriage.toggles.get(key, ()) if edge < end), end]
        return [range(start, stop) for start, stop in zip(edges[::2], edges[1::2], strict=False)]


def _key(block: Block) -> Hashable:
    return (block.turn.seq, block.form) if block.turn else (block.kind, block.text)
