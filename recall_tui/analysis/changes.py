"""How one window differs from another."""

from __future__ import annotations

from collections.abc import Hashable
from dataclasses import dataclass

from recall_tui.window import Block, Form, Window


@dataclass(frozen=True)
class BlockChange:
    before: Block | None
    after: Block | None

    @property
    def block(self) -> Block:
        block = self.after or self.before
        assert block
        return block

    @property
    def what(self) -> str:
        if self.before and self.after:
            return f"now {self.after.form}" if self.before.form != self.after.form else "changed"
        return "entered" if self.after else "left"

    @property
    def tokens(self) -> int:
        return (self.after.body_tokens if self.after else 0) - (self.before.body_tokens if self.before else 0)


def difference(before: Window, after: Window) -> list[BlockChange]:
    """What left, then what changed or entered, each in window order."""
    old, new = _by_identity(before), _by_identity(after)
    left = [BlockChange(block, None) for key, block in old.items() if key not in new]
    return left + [BlockChange(old.get(key), block) for key, block in new.items() if not same(old.get(key), block)]


def same(one: Block | None, other: Block) -> bool:
    """Whether a model would read the same text. Inline turns are compared without reading them."""
    if one is None or one is other:
        return one is other
    if one.form != other.form or _identity(one) != _identity(other) or one.body_tokens != other.body_tokens:
        return False
    return bool(one.turn and one.form is Form.INLINE) or one.text == other.text


def _by_identity(window: Window) -> dict[Hashable, Block]:
    """Key each block by what it stands for. One kind of notice can come both before the turns and after them."""
    found: dict[Hashable, Block] = {}
    after_turns = False
    for block in window.blocks:
        after_turns = after_turns or block.turn is not None
        found[_identity(block), after_turns and block.form is Form.OMITTED and not block.turn] = block
    return found


def _identity(block: Block) -> Hashable:
    return block.turn.seq if block.turn else block.kind
