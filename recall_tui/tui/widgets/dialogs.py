"""Small screens that show one text or ask one question."""

from __future__ import annotations

from typing import TypeVar

from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Vertical
from textual.content import Content
from textual.screen import ModalScreen
from textual.widgets import Input, Static

from recall_tui.text import one_line
from recall_tui.tui.look import MUTED, plain
from recall_tui.tui.widgets.reader import Painter, Reader

T = TypeVar("T")


class Dialog(ModalScreen[T | None]):
    """Escape gives None."""

    DEFAULT_CSS = """
    Dialog {
        align: center middle;
        background: $background 70%;
        & > Vertical {
            width: 72; max-width: 96%; height: auto; max-height: 94%;
            border: round $accent; background: $surface; padding: 0 1;
            border-title-style: bold; border-subtitle-color: $text-muted;
        }
        & > Vertical.large { width: 124; height: 94%; padding: 0; }
        & Static { margin-bottom: 1; }
        & Reader, & Rows { height: 1fr; background: $surface; scrollbar-background: $surface; }
    }
    """
    BINDINGS = [Binding("escape", "dismiss", "Close")]

    def frame(self, title: str, keys: str, *, large: bool = False) -> Vertical:
        box = Vertical(classes="large" if large else "")
        box.border_title = plain(one_line(title))
        box.border_subtitle = plain(keys)
        return box


class TextDialog(Dialog[None]):
    def __init__(self, title: str, text: str, paint: Painter = Content) -> None:
        super().__init__()
        self._heading = title
        self._reader = Reader(text, paint)

    def compose(self) -> ComposeResult:
        with self.frame(self._heading, "c copy · esc close", large=True):
            yield self._reader

    def key_c(self) -> None:
        self.app.copy_to_clipboard(self._reader.text)
        self.notify("Copied.")


class AskDialog(Dialog[str]):
    def __init__(self, title: str, explanation: str, value: str = "", placeholder: str = "") -> None:
        super().__init__()
        self._heading, self._explanation = title, explanation
        self._input = Input(value, placeholder, compact=True)

    def compose(self) -> ComposeResult:
        with self.frame(self._heading, "enter accept · esc cancel"):
            yield Static(plain(self._explanation, MUTED))
            yield self._input

    def on_input_submitted(self, event: Input.Submitted) -> None:
        event.stop()
        self.dismiss(event.value.strip() or None)
