"""What the main screens share: the store, a background thread, errors as notices, and help."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from functools import partial
from typing import TYPE_CHECKING, ParamSpec, TypeVar

from textual.binding import Binding
from textual.screen import Screen
from textual.widget import Widget
from textual.worker import Worker

from recall_tui.errors import RecallError
from recall_tui.session.core import Core
from recall_tui.tui.look import plain
from recall_tui.tui.widgets.dialogs import TextDialog
from recall_tui.tui.widgets.reader import paint_headings

if TYPE_CHECKING:
    from recall_tui.tui.app import RecallApp

P = ParamSpec("P")
T = TypeVar("T")
W = TypeVar("W", bound=Widget)

_LONGEST_HOLD_SECONDS = 0.03


def pane(widget: W, title: str) -> W:
    """Give a widget the frame that every pane has."""
    widget.add_class("pane")
    widget.border_title = plain(title)
    return widget


class MainScreen(Screen[None]):
    HORIZONTAL_BREAKPOINTS = [(0, "-narrow"), (110, "-wide")]
    VERTICAL_BREAKPOINTS = [(0, "-short"), (32, "-tall")]
    BINDINGS = [Binding("question_mark,f1", "help", "Help", key_display="?")]
    ABOUT = ""
    """What the screen is for, at the top of its help."""

    if TYPE_CHECKING:
        app: RecallApp

    def __init__(self, core: Core) -> None:
        super().__init__()
        self.core = core
        self._thread = ThreadPoolExecutor(1)
        self._stale = self._reloading = self._gone = False

    def store_changed(self) -> None:
        """Some process wrote to the store. A reload is never cancelled for a newer one, which could starve it."""

        async def until_current() -> None:
            try:
                while self._stale:
                    self._stale = False
                    await self.reload()
            finally:
                self._reloading = False

        self._stale = True
        if not self._reloading:
            self._reloading = True
            self.spawn("reload", until_current)

    async def reload(self) -> None:
        """Read the store again."""

    async def in_thread(self, function: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Run on this screen's one background thread. A call that is cancelled before its turn never runs."""
        if self._gone:  # A worker can take one more step after its screen has closed.
            raise asyncio.CancelledError
        return await asyncio.get_running_loop().run_in_executor(self._thread, partial(function, *args, **kwargs))

    def hold_frame(self) -> ExitStack:
        """Draw nothing until the result is closed, or for a moment. A quick answer then takes one frame, not two."""
        held = ExitStack()
        held.enter_context(self.app.batch_update())
        self.app.set_timer(_LONGEST_HOLD_SECONDS, held.close)
        return held

    def from_thread(self, function: Callable[P, object]) -> Callable[P, None]:
        """`function` for another thread to call. It runs on the UI thread, and the caller does not wait."""

        def post(*args: P.args, **kwargs: P.kwargs) -> None:
            self.call_later(partial(function, *args, **kwargs))

        return post

    def spawn(
        self, group: str, work: Callable[P, Awaitable[object]], *args: P.args, **kwargs: P.kwargs
    ) -> Worker[None]:
        """Start `work` in place of any earlier work of its group, and show its error if it fails."""

        async def guarded() -> None:
            try:
                await work(*args, **kwargs)
            except RecallError as error:
                self.app.tell(str(error), "error")

        return self.run_worker(guarded, group=group, exclusive=True)

    def on_unmount(self) -> None:
        self._gone = True
        self._thread.shutdown(wait=False, cancel_futures=True)

    def action_help(self) -> None:
        keys: dict[str, tuple[str, str]] = {}
        for node in (self, self.app):
            for _, binding in node._bindings:
                if binding.description and not binding.system and not binding.action.startswith(("app.", "screen.")):
                    keys.setdefault(
                        binding.action, (self.app.get_key_display(binding), binding.tooltip or binding.description)
                    )
        lines = [f"{key:>9}  {meaning}" for key, meaning in keys.values()]
        lines += [f"{'tab':>9}  Next pane", f"{'↑ ↓':>9}  Move; the mouse works too"]
        self.app.push_screen(TextDialog("Help", f"{self.ABOUT}\n\n## Keys\n" + "\n".join(lines), paint_headings))
