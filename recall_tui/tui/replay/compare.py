"""Two sessions side by side, from where they part."""

from __future__ import annotations

from collections.abc import Sequence

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.widgets import Footer

from recall_tui.analysis.inspection import Inspection, Snapshot
from recall_tui.analysis.totals import totals_of
from recall_tui.records import Flag, LogTurn, Session
from recall_tui.session.core import Core
from recall_tui.text import one_line, plural
from recall_tui.tui.look import incomplete, money, plain, short
from recall_tui.tui.navigation import OpenSession
from recall_tui.tui.session import turns
from recall_tui.tui.widgets.reader import Reader
from recall_tui.tui.widgets.rows import Rows
from recall_tui.tui.widgets.screen import MainScreen, pane
from recall_tui.tui.widgets.topbar import TopBar


def shared_turns(one: Sequence[LogTurn], other: Sequence[LogTurn]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    differing = (n for n, (a, b) in pairs if (a.role, a.kind, a.head, a.blob) != (b.role, b.kind, b.head, b.blob))
    return next(differing, min(len(one), len(other)))


class _Side:
    def __init__(self, inspection: Inspection) -> None:
        self.inspection = inspection
        self.rows: Rows[LogTurn] = Rows(
            turns.COLUMNS, lambda turn: turns.turn_cells(turn, inspection.snapshot), empty="Nothing further."
        )
        self.text = Reader()

    def show(self, snapshot: Snapshot, shared: int) -> None:
        since = [index for index, call in enumerate(snapshot.calls) if call.turn_seq >= shared and not call.copied]
        own = (call for call in snapshot.billed if call.turn_seq >= shared and not call.copied)
        cost = money(totals_of(own, snapshot.catalog).cost)
        sizes = [snapshot.sizes[index] for index in since]
        facts = (
            plural(len(since), "call"),
            cost,
            f"{short(sum(sizes))} tokens",
            f"peak {short(max(sizes, default=0))}",
        )
        self.rows.border_subtitle = plain(" · ".join(facts))
        self.rows.show([turn for turn in snapshot.turns[shared:] if not turn.flags & Flag.OUTSIDE])


class CompareScreen(MainScreen):
    ABOUT = "The turns of two sessions after the last one that they share, and what each has cost since then."
    BINDINGS = [Binding("escape", "app.pop_screen", "Back")]

    def __init__(self, core: Core, one: Session, other: Session) -> None:
        super().__init__(core)
        self.sides = [_Side(Inspection(core, session)) for session in (one, other)]

    def compose(self) -> ComposeResult:
        yield TopBar("Compare")
        with Horizontal():
            for side in self.sides:
                session = side.inspection.snapshot.session
                yield Vertical(pane(side.rows, one_line(session.title or session.id)), pane(side.text, "Text"))
        yield Footer(compact=True)

    def on_screen_resume(self) -> None:
        self.store_changed()

    async def reload(self) -> None:
        snapshots = [await self.in_thread(side.inspection.refresh) for side in self.sides]
        shared = shared_turns(snapshots[0].turns, snapshots[1].turns)
        for snapshot in snapshots:  # A fork keeps the prompt that it replaced, but that is where the two part.
            last = snapshot.turns[shared - 1] if shared else None
            if last and last.seq == snapshot.session.forked_at and last.flags & Flag.OUTSIDE and last.is_request:
                shared -= 1
        self.query_one(TopBar).show(
            f"Compare: they part after turn {shared}" if shared else "Compare: they share no turns",
            incomplete(each.session for each in snapshots),
        )
        for side, snapshot in zip(self.sides, snapshots, strict=True):
            side.show(snapshot, shared)
        await self._show_texts()

    async def _show_texts(self) -> None:
        for side in self.sides:
            if turn := side.rows.current:
                side.text.show((await self.in_thread(side.inspection.log.text, turn))[:20_000])

    @on(Rows.Highlighted)
    def _highlighted(self) -> None:
        self.spawn("text", self._show_texts)

    @on(Rows.Selected)
    def _open(self, event: Rows.Selected) -> None:
        side = next(side for side in self.sides if side.rows is event.rows)
        self.app.post_message(OpenSession(side.inspection.snapshot.session, event.item.seq))
