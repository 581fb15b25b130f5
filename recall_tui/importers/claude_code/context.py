"""What was in the prompt at each row of a log, kept so that a row costs the same however long the log is."""

from __future__ import annotations

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from recall_tui.records import Usage

Runs = tuple[tuple[int, int], ...]


@dataclass(frozen=True, slots=True, eq=False, repr=False)
class _Run:
    """The last run of a list of turns. Lists share their earlier runs."""

    first: int
    last: int
    earlier: _Run | None


@dataclass(slots=True, eq=False)
class ReplyRows:
    """One model call's rows. Parallel results hang off any of them, so a prompt has all of these or none."""

    number: int
    usage: Usage | None
    prompt: _Run | None
    blocks: list[int] = field(default_factory=list)
    results: list[int] = field(default_factory=list)


@dataclass(frozen=True, slots=True)
class Context:
    """The newest reply, with its prompt and its results, and then the turns that followed it."""

    reply: ReplyRows | None = None
    tail: _Run | None = None
    cleared: tuple[int, ...] = ()  # Results that a microcompaction emptied.
    guessed: bool = False  # File order stood in for a missing parent.

    def plus(self, seqs: Iterable[int]) -> Context:
        return Context(self.reply, _extend(self.tail, ((seq, seq) for seq in seqs)), self.cleared, self.guessed)

    def answered(self, number: int, usage: Usage | None) -> Context:
        """Return the context once a call has been made with this one as its prompt."""
        return replace(self, reply=ReplyRows(number, usage, self._whole()), tail=None)

    def runs(self) -> Runs:
        return _listed(self._whole())

    def _whole(self) -> _Run | None:
        if self.reply is None:
            return self.tail
        own = ((seq, seq) for seq in (*self.reply.blocks, *self.reply.results))
        return _extend(_extend(self.reply.prompt, own), _listed(self.tail))


def _extend(run: _Run | None, more: Iterable[tuple[int, int]]) -> _Run | None:
    for first, last in more:
        run = _Run(run.first, last, run.earlier) if run and run.last + 1 == first else _Run(first, last, run)
    return run


def _listed(run: _Run | None) -> Runs:
    found = []
    while run:
        found.append((run.first, run.last))
        run = run.earlier
    return tuple(reversed(found))
