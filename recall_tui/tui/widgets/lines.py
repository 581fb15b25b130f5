"""A view that scrolls over numbered lines."""

from __future__ import annotations

from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.widget import Widget


class Lines(ScrollView):
    def set_length(self, lines: int) -> None:
        """Assigning `virtual_size` would lay out and repaint the whole screen, which doubles the time of a step."""
        self.set_reactive(Widget.virtual_size, Size(0, lines))
        if self.is_mounted:
            self._scroll_update(self.virtual_size)
