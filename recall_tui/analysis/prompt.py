"""A prompt from one call to the next, at the cost of what changed."""

from __future__ import annotations

from collections.abc import Callable, Sequence

from recall_tui.analysis.changes import same
from recall_tui.window import Block, Form


class Prompt:
    def __init__(self, size: Callable[[Block], int]) -> None:
        self._size = size
        self.blocks: list[Block] = []
        self.ends = [0]  # The tokens of the first N blocks.
        self._stubs: list[int] = []  # The position after each stub.

    @property
    def tokens(self) -> int:
        return self.ends[-1]

    def become(self, blocks: list[Block]) -> int:
        """Take the next call's blocks, and return how many it starts with that the last did too."""
        shared = _shared_prefix(self.blocks, blocks)
        del self.ends[shared + 1 :]
        while self._stubs and self._stubs[-1] > shared:
            self._stubs.pop()
        for position, block in enumerate(blocks[shared:], shared + 1):
            self.ends.append(self.ends[-1] + self._size(block))
            if block.form is Form.STUB:
                self._stubs.append(position)
        self.blocks = blocks
        return shared

    def marks(self) -> list[int]:
        """Place breakpoints as our agent does: after the set-up, the last stub and the last turn."""
        last_turn = next((at for at in range(len(self.blocks), 0, -1) if self.blocks[at - 1].turn), 0)
        return [0, *self._stubs[-1:], last_turn]


def _shared_prefix(previous: Sequence[Block], blocks: Sequence[Block]) -> int:
    if blocks[: len(previous)] == previous:
        return len(previous)
    for index, (old, new) in enumerate(zip(previous, blocks, strict=False)):
        if old is not new and not same(old, new):
            return index
    return min(len(previous), len(blocks))
