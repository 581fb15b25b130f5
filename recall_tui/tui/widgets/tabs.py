"""Several views in one pane, with their names as tabs in its border."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.message import Message
from textual.style import Style
from textual.widget import Widget

from recall_tui.tui.look import MUTED, plain


class TabbedPane(Vertical):
    DEFAULT_CSS = """
    TabbedPane { link-style: none; link-color: $text-muted; link-background-hover: $panel; }
    TabbedPane > * { height: 1fr; }
    """

    @dataclass
    class Switched(Message):
        name: str

    def __init__(self, views: Mapping[str, Widget], *, id: str | None = None) -> None:
        super().__init__(id=id, classes="pane")
        self.views = views
        self.active = next(iter(views))
        self._badges: dict[str, int] = {}

    def compose(self) -> ComposeResult:
        yield from self.views.values()

    def on_mount(self) -> None:
        self.switch(self.active, focus=False)

    def on_resize(self) -> None:
        self._draw_tabs()

    def switch(self, name: str, *, focus: bool = True) -> None:
        self.active = name
        for each, view in self.views.items():
            view.display = each == name
        if focus:
            next(
                widget for widget in self.views[name].walk_children(Widget, with_self=True) if widget.can_focus
            ).focus()
        self._draw_tabs()
        self.post_message(self.Switched(name))

    def badge(self, name: str, number: int) -> None:
        self._badges[name] = number
        self._draw_tabs()

    def action_switch(self, name: str) -> None:
        self.switch(name)

    def _draw_tabs(self) -> None:
        def tab(name: str, letters: int | None) -> Content:
            number = self._badges.get(name)
            if name == self.active:
                return plain(f"{name} {number}" if number else name, "bold underline")
            label = f"{name} {number}" if number and letters is None else name[:letters]
            return plain(label, f"not bold {MUTED}").stylize(Style.from_meta({"@click": f"switch({name!r})"}))

        for letters in (None, 9, 5, 4, 3, 2):
            title = Content("  " if letters is None else " ").join(tab(name, letters) for name in self.views)
            if title.cell_length <= self.size.width - 4:
                break
        self.border_title = title
