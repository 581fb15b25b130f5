"""The app: its themes, its stack of screens, and the watch on the store."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from textual.app import App, SystemCommand
from textual.binding import Binding
from textual.notifications import SeverityLevel
from textual.screen import Screen

from recall_tui.errors import RecallError
from recall_tui.records import Session
from recall_tui.session.core import Core
from recall_tui.text import harmless
from recall_tui.tui.imports import Imports
from recall_tui.tui.look import THEMES
from recall_tui.tui.sessions.screen import SessionsScreen
from recall_tui.tui.widgets.screen import MainScreen

if TYPE_CHECKING:
    from recall_tui.agent.demo import Demo
    from recall_tui.session.refs import Target
    from recall_tui.window import Policy


@dataclass(frozen=True)
class Start:
    """What to open on top of the Sessions screen."""

    path: Path | None = None
    session: Session | None = None
    demo: Demo | None = None


class RecallApp(App[None]):
    TITLE = "recall-tui"
    CSS_PATH = [
        "app.tcss",
        "sessions/screen.tcss",
        "session/screen.tcss",
        "workbench/screen.tcss",
        "replay/screen.tcss",
    ]
    BINDINGS = [
        Binding("ctrl+c", "interrupt", "Interrupt", show=False),
        Binding("ctrl+t", "toggle_light", "Light or dark", show=False),
        Binding("ctrl+p", "command_palette", "Commands", show=False, priority=True, tooltip="List the commands"),
        Binding("ctrl+q", "quit", "Quit", show=False, priority=True),
    ]

    def __init__(self, core: Core, start: Start | None = None) -> None:
        super().__init__()
        self.core = core
        self.start = start or Start()
        self.imports = Imports(self)
        for theme in THEMES:
            self.register_theme(theme)
        self.theme = core.settings.theme if core.settings.theme in self.available_themes else THEMES[0].name

    def get_default_screen(self) -> Screen[None]:
        return SessionsScreen(self.core)

    def on_mount(self) -> None:
        self.call_after_refresh(self.run_worker, self._watch_store, group="watch")

    def on_unmount(self) -> None:
        self.imports.stop()

    def action_search(self) -> None:
        from recall_tui.tui.sessions.search import SearchScreen

        self.push_screen(SearchScreen(self.core))

    def open_session(self, session: Session, turn: int = 0, *, chat: bool = False, in_place: bool = False) -> None:
        from recall_tui.tui.session.screen import SessionScreen

        (self.switch_screen if in_place else self.push_screen)(SessionScreen(self.core, session, turn, chat=chat))

    def open_workbench(self, target: Target) -> None:
        from recall_tui.tui.workbench.screen import WorkbenchScreen

        self.push_screen(WorkbenchScreen(self.core, target))

    def open_replay(self, session: Session, call: int = 0, policy: Policy | None = None) -> None:
        from recall_tui.tui.replay.screen import ReplayScreen

        if session.calls:
            self.push_screen(ReplayScreen(self.core, session, call, policy))
        else:
            self.tell("This session has no model calls to replay.")

    def open_sweep(self, sessions: Sequence[Session]) -> None:
        from recall_tui.tui.replay.sweep import SweepScreen

        if with_calls := [session for session in sessions if session.calls]:
            self.push_screen(SweepScreen(self.core, with_calls))
        else:
            self.tell("Select sessions that have model calls.")

    def open_comparison(self, one: Session, other: Session) -> None:
        from recall_tui.tui.replay.compare import CompareScreen

        self.push_screen(CompareScreen(self.core, one, other))

    def tell(self, message: str, severity: SeverityLevel = "information") -> None:
        self.notify(harmless(message[:600]), severity=severity, markup=False, timeout=10 if severity == "error" else 4)

    async def run_action(self, *args: Any, **kwargs: Any) -> bool:
        try:
            return await super().run_action(*args, **kwargs)
        except RecallError as error:
            self.tell(str(error), "error")
            return True

    def action_interrupt(self) -> None:
        shells = (getattr(screen, "shell", None) for screen in self.screen_stack)
        if working := [shell for shell in shells if shell and shell.busy]:
            working[-1].interrupt()
        else:
            self.action_help_quit()

    def _fatal_error(self) -> None:
        """Textual's own report prints each frame's variables, which can hold keys and the text of sessions."""
        from rich.traceback import Traceback

        self.panic(Traceback(show_locals=False))

    def action_toggle_light(self) -> None:
        self.theme = THEMES[1 if self.current_theme.dark else 0].name

    def get_system_commands(self, screen: Screen[Any]) -> Iterable[SystemCommand]:
        actions = {binding.action: binding for _, binding in screen._bindings if binding.tooltip}
        for action, binding in actions.items():
            title = f"{binding.description} ({self.get_key_display(binding)})"
            yield SystemCommand(title, binding.tooltip, partial(self.run_action, action, screen))
        yield from super().get_system_commands(screen)

    async def _watch_store(self) -> None:
        seen = None
        async for _ in _possible_changes(self.core.store.directory):
            try:
                version = await asyncio.to_thread(self.core.store.version)
            except RecallError:
                continue  # The screens report a broken store when they next read it.
            await asyncio.to_thread(self.core.sweep_if_due)
            screens = [screen for screen in self.screen_stack if isinstance(screen, MainScreen)]
            if screens and version != seen:
                seen = version
                screens[-1].store_changed()


async def _possible_changes(store: Path) -> AsyncIterator[None]:
    from watchfiles import awatch

    with suppress(OSError, RuntimeError):  # Editors often use up the system's watches.
        # The timeout catches a commit that became visible only after its last change to the file.
        async for _ in awatch(
            store,
            watch_filter=lambda _, path: path.endswith("-wal"),
            recursive=False,
            debounce=150,
            step=25,
            rust_timeout=500,
            yield_on_timeout=True,
        ):
            yield
    while True:
        await asyncio.sleep(0.5)
        yield
