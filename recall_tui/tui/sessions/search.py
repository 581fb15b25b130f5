"""Searching the text of every session."""

from __future__ import annotations

import asyncio

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Footer, Input

from recall_tui.errors import RecallError
from recall_tui.session.core import Core
from recall_tui.session.search import Hit, search_all
from recall_tui.text import plural
from recall_tui.tui.look import MUTED, figure, plain
from recall_tui.tui.navigation import OpenSession
from recall_tui.tui.widgets.rows import Cell, Rows, TableColumn
from recall_tui.tui.widgets.screen import MainScreen, pane
from recall_tui.tui.widgets.topbar import TopBar

_TYPING_SECONDS = 0.12
_MOST_HITS = 200


class SearchScreen(MainScreen):
    AUTO_FOCUS = "Input"
    ABOUT = "The turns, in every imported session, that have all of your words. Enter jumps to one."
    BINDINGS = [
        Binding("escape", "app.pop_screen", "Back"),
        Binding("down", "move(1)", show=False),
        Binding("up", "move(-1)", show=False),
    ]

    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self.words = Input(placeholder="Words, a path or a symbol")
        columns = (TableColumn("Session", 22), TableColumn("Turn", 12), TableColumn("Text"))
        self.hits: Rows[Hit] = Rows(columns, self._cells, empty="Type to search every imported session.")

    def compose(self) -> ComposeResult:
        yield TopBar("Search")
        yield pane(self.words, "Search")
        yield pane(self.hits, "Turns")
        yield Footer(compact=True)

    def action_move(self, rows: int) -> None:
        self.hits.action_move(rows)

    @on(Input.Changed)
    def _typed(self, event: Input.Changed) -> None:
        self.spawn("search", self._search, event.value)

    async def _search(self, text: str) -> None:
        bar = self.query_one(TopBar)
        show = self.from_thread(bar.show)

        def on_progress(done: int, total: int) -> None:
            if not self.is_attached:
                raise RecallError("The search was closed.")
            show("Search", figure(f"{done}/{total}", "sessions indexed"))

        await asyncio.sleep(_TYPING_SECONDS)
        hits = await self.in_thread(search_all, self.core, text, _MOST_HITS, on_progress)
        self.hits.empty = (
            "No turn has all of those words." if text.strip() else "Type to search every imported session."
        )
        self.hits.show(hits, 0)
        self.call_later(
            bar.show, "Search", figure(("the best " if len(hits) == _MOST_HITS else "") + plural(len(hits), "turn"))
        )

    def _cells(self, hit: Hit) -> list[Cell]:
        snippet = plain(hit.snippet)
        for word in self.words.value.lower().split():
            if (at := snippet.plain.lower().find(word)) >= 0:
                snippet = snippet.stylize("bold underline $text-accent", at, at + len(word))
        return [
            plain(hit.session.title or hit.session.id, "$text-secondary"),
            plain(f"{hit.turn.seq} {hit.turn.label}", MUTED),
            snippet,
        ]

    @on(Input.Submitted)
    @on(Rows.Selected)
    def _jump(self) -> None:
        if hit := self.hits.current:
            self.app.post_message(OpenSession(hit.session, hit.turn.seq))
