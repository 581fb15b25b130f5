"""The list of sessions."""

from __future__ import annotations

import asyncio
from pathlib import Path

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Footer

from recall_tui.api.core import Core
from recall_tui.api.refs import file_target
from recall_tui.api.writer import new_session_id
from recall_tui.importers import import_log, is_log
from recall_tui.records import Session
from recall_tui.records.log import NATIVE
from recall_tui.text import plural
from recall_tui.tui.look import MUTED, count, figure, plain, when
from recall_tui.tui.widgets.dialogs import FormDialog
from recall_tui.tui.widgets.rows import Cell, Column, Rows
from recall_tui.tui.widgets.screen import MainScreen, pane
from recall_tui.tui.widgets.topbar import TopBar

_COLUMNS = (Column("Updated", 16), Column("Session"), Column("Model", 24, needs=100), Column("Calls", 5, right=True))


def _cells(session: Session) -> list[Cell]:
    return [plain(when(session.updated_at), MUTED), session.title or session.id, session.model, count(session.calls)]


class SessionsScreen(MainScreen):
    ABOUT = "Every session in the store. Enter opens one."
    BINDINGS = [
        Binding("n", "new", "New", tooltip="Start a session with the built-in agent"),
        Binding("o", "open_path", "Open file", tooltip="Import a log, or query any other file"),
        Binding("q", "app.quit", "Quit"),
    ]

    def __init__(self, core: Core) -> None:
        super().__init__(core)
        self.rows = Rows(
            _COLUMNS, _cells, empty="No sessions yet. Press o to open a log, or n to start one.", id="sessions"
        )

    def compose(self) -> ComposeResult:
        yield TopBar()
        yield pane(self.rows, "Sessions")
        yield Footer(compact=True)

    def on_mount(self) -> None:
        start = self.app.start
        if start.session:
            self.app.call_later(self.app.open_session, start.session)
        elif start.path:
            self.spawn("open", self._open, start.path)

    def on_screen_resume(self) -> None:
        self.store_changed()

    def store_changed(self) -> None:
        self.spawn("list", self._list)

    @on(Rows.Selected)
    def _open_session(self, event: Rows.Selected) -> None:
        self.app.open_session(event.item)

    def action_new(self) -> None:
        self.app.open_session(self.core.store.sessions.ensure(new_session_id("agent"), NATIVE))

    def action_open_path(self) -> None:
        dialog = FormDialog("Open a file", {"A log opens as a session, and any other file in the workbench.": ""})

        async def ask() -> None:
            if answers := await self.app.push_screen_wait(dialog):
                await self._open(Path(answers[0]).expanduser())

        self.spawn("open", ask)

    async def _list(self) -> None:
        sessions = await self.in_thread(self.core.store.sessions.all)
        self.rows.show(sessions)
        self.query_one(TopBar).show("", figure(plural(len(sessions), "session")))

    async def _open(self, path: Path) -> None:
        def load() -> Session:
            with Core(self.core.settings) as own:
                return import_log(own.store, path).sessions[0]

        if await asyncio.to_thread(is_log, path):
            self.app.open_session(await asyncio.to_thread(load))
        else:
            self.app.open_workbench(await asyncio.to_thread(file_target, self.core, path))
