"""A model call, and what its provider counted."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass

from recall_tui.records.manifest import Manifest, Origin


@dataclass(frozen=True, slots=True)
class Usage:
    """What a provider reported for one call. `input` leaves out what was read from or written to the cache."""

    input: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    cache_write_1h: int = 0  # The part of `cache_write` that is kept for an hour, at a higher price.

    @property
    def prompt(self) -> int:
        return self.input + self.cache_read + self.cache_write


@dataclass(frozen=True)
class CallDraft:
    """A model call that is not stored yet."""

    manifest: Manifest
    id: str = ""
    model: str = ""
    usage: Usage | None = None
    copied: bool = False  # It was made, and paid for, in the session that this one was forked from.
    at: str = ""


@dataclass(frozen=True, kw_only=True)
class Call(CallDraft):
    number: int
    pos: int
    turn_seq: int  # The newest turn when it was made.

    @property
    def ours(self) -> bool:
        """Whether we chose its window from the whole session, rather than another agent from its own context."""
        return self.manifest.origin is Origin.SENT

    def could_see(self, seq: int) -> bool:
        """Whether a turn was in the context that its window was made from."""
        return seq <= self.turn_seq if self.ours else self.manifest.lists_turn(seq)


def peak(calls: Iterable[Call]) -> int | None:
    """Return the largest prompt that a provider counted, or None if none reported any."""
    return max((call.usage.prompt for call in calls if call.usage), default=None)
