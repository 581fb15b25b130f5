"""A dialog that chooses one of a list of names."""

from __future__ import annotations

from collections.abc import Sequence

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.widgets import Input

from recall_tui.tui.widgets.dialogs import Dialog
from recall_tui.tui.widgets.rows import Rows, TableColumn

_MOST_ROWS = 14


class PickDialog(Dialog[str]):
    """Gives the chosen name. Typing narrows the list."""

    DEFAULT_CSS = "PickDialog Input { background: $panel; margin-bottom: 1; }"
    BINDINGS = [Binding("down", "move(1)", show=False), Binding("up", "move(-1)", show=False)]

    def __init__(self, title: str, names: Sequence[str], current: str) -> None:
        super().__init__()
        self._heading, self._names, self._current = title, names, current
        self._rows: Rows[str] = Rows([TableColumn()], lambda name: [name], empty="Nothing has that in its name.")
        self._rows.styles.height = min(len(names), _MOST_ROWS)
        self._rows.can_focus = False

    def compose(self) -> ComposeResult:
        with self.frame(self._heading, "enter choose · esc cancel"):
            yield Input(placeholder="Type to narrow the list", compact=True)
            yield self._rows

    def on_mount(self) -> None:
        self._rows.show(self._names, self._names.index(self._current) if self._current in self._names else 0)

    def action_move(self, rows: int) -> None:
        self._rows.action_move(rows)

    @on(Input.Changed)
    def _narrow(self, event: Input.Changed) -> None:
        self._rows.show([name for name in self._names if event.value.lower() in name.lower()], 0)

    @on(Input.Submitted)
    @on(Rows.Selected)
    def _choose(self) -> None:
        if self._rows.current is not None:
            self.dismiss(self._rows.current)
