"""Pick a recipe, edit it, and see its results while typing."""

from __future__ import annotations

import itertools
import threading
from contextlib import closing
from dataclasses import replace

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.widgets import Footer, TextArea

from recall_tui import tokens
from recall_tui.api.core import Core
from recall_tui.api.refs import Target
from recall_tui.errors import QueryError
from recall_tui.offload import Recipe, recipes_for
from recall_tui.query import Query
from recall_tui.text import compact_json, one_line, plural
from recall_tui.tui.look import count, figure, plain
from recall_tui.tui.widgets.reader import Reader, paint_json
from recall_tui.tui.widgets.rows import Column, Rows
from recall_tui.tui.widgets.screen import MainScreen, pane
from recall_tui.tui.widgets.topbar import TopBar

_SHOWN_RESULTS = 5_000


class WorkbenchScreen(MainScreen):
    ABOUT = "Pick a recipe, edit its jq, and see what the result would cost a model."
    BINDINGS = [Binding("escape", "app.pop_screen", "Back")]

    def __init__(self, core: Core, target: Target) -> None:
        super().__init__(core)
        self.source = target.source
        self.recipes: Rows[Recipe] = Rows([Column()], lambda recipe: [recipe.description], id="recipes")
        self.editor = TextArea(".", id="editor")
        self.results = Reader(id="results")
        self._query = Query(".")
        self._cancel = threading.Event()

    def compose(self) -> ComposeResult:
        yield TopBar(self.source.ref)
        with Horizontal():
            yield pane(self.recipes, "Recipes")
            yield Vertical(pane(self.editor, "jq"), pane(self.results, "Results"), id="work")
        yield Footer(compact=True)

    def on_mount(self) -> None:
        self.spawn("load", self._load)
        self._run()

    def on_unmount(self) -> None:
        self._cancel.set()

    async def _load(self) -> None:
        self.recipes.show(await self.in_thread(recipes_for, self.source))
        total = await self.in_thread(lambda: self.source.tokens)
        self.query_one(TopBar).show(self.source.ref, figure(count(total), "tokens"))

    @on(Rows.Selected)
    def _pick(self, event: Rows.Selected) -> None:
        self._query = query = event.item.query
        self.editor.border_title = plain(f"jq · {query.mode} {compact_json(query.params) if query.params else ''}")
        self.editor.text = query.filter
        self.editor.focus()

    @on(TextArea.Changed)
    def _run(self) -> None:
        self._cancel.set()
        self._cancel = threading.Event()
        self.spawn("query", self._show, replace(self._query, filter=self.editor.text), self._cancel)

    async def _show(self, query: Query, cancel: threading.Event) -> None:
        def run() -> tuple[str, str]:
            with closing(self.source.run(query, cancel=cancel)) as results:
                lines = list(itertools.islice(results, _SHOWN_RESULTS))
            text = "\n".join(lines)
            return text, f"{plural(len(lines), 'result')} · {tokens.count(text):,} of {self.source.tokens:,} tokens"

        try:
            text, status = await self.in_thread(run)
            self.results.show(text, paint_json)
        except QueryError as error:
            status = one_line(str(error))
        self.results.border_subtitle = plain(status)
