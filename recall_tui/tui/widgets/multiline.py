"""A text field that grows with its lines."""

from __future__ import annotations

from dataclasses import dataclass

from textual import events
from textual.message import Message
from textual.widgets import TextArea

_NEW_LINE = ("shift+enter", "alt+enter", "ctrl+j")  # Many terminals send plain Enter for the first two.


class MultilineInput(TextArea):
    DEFAULT_CSS = "MultilineInput { height: auto; max-height: 8; background: $surface; }"

    @dataclass
    class Submitted(Message):
        text: str

    def __init__(self, text: str = "", *, placeholder: str = "", id: str | None = None) -> None:
        super().__init__(text, compact=True, highlight_cursor_line=False, placeholder=placeholder, id=id)

    def on_mount(self) -> None:
        self.move_cursor(self.document.end)

    def on_key(self, event: events.Key) -> None:
        if event.key == "enter" or event.key in _NEW_LINE:
            event.stop()
            event.prevent_default()
            if event.key == "enter":
                self.post_message(self.Submitted(self.text))
            else:
                self.insert("\n")
