"""Long text, wrapped, of which only the visible lines are drawn."""

from __future__ import annotations

import re
from collections.abc import Callable

from rich.cells import cell_len, chop_cells
from textual.content import Content, Span
from textual.geometry import Size
from textual.scroll_view import ScrollView
from textual.strip import Strip
from textual.visual import Visual

from recall_tui.text import harmless
from recall_tui.tui.look import MUTED

MAX_CHARS = 1_000_000

_JSON = re.compile(r'("(?:[^"\\]|\\.)*")(\s*:)?|(?<![\w.])(-?\d[\d.eE+-]*|true|false|null)(?![\w"])')

Painter = Callable[[str], Content]


def paint_json(line: str) -> Content:
    spans = []
    for match in _JSON.finditer(line):
        group, style = (3, "$text-warning") if match[3] else (1, "$text-primary" if match[2] else "$text-success")
        spans.append(Span(*match.span(group), style))
    return Content(line, spans)


def paint_headings(line: str) -> Content:
    return Content.styled(line, "bold $text-accent") if line.startswith(("## ", "# Briefing")) else Content(line)


def paint_muted(line: str) -> Content:
    return Content.styled(line, MUTED)


class Reader(ScrollView, can_focus=True):
    DEFAULT_CSS = "Reader { overflow-x: hidden; overflow-y: scroll; text-wrap: nowrap; padding-left: 1; }"

    def __init__(self, text: str = "", paint: Painter = Content, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self._lines: list[tuple[int, int, int]] = []  # A line of the text, and the part of it on one row.
        self._width = 0
        self._set(text, paint)

    def show(self, text: str, paint: Painter = Content, *, at_end: bool = False) -> None:
        changed = self._set(text, paint)
        self._wrap()
        if at_end:
            self.scroll_end(animate=False)
        elif changed:
            self.scroll_home(animate=False, immediate=True)

    def on_resize(self) -> None:
        if self._width != self.scrollable_content_region.width:
            self._wrap()

    def render_line(self, y: int) -> Strip:
        row, content = y + self.scroll_offset.y, Content()
        if row < len(self._lines):
            number, start, end = self._lines[row]
            line = self._text_lines[number]
            # Painting a whole line keeps a wrapped string's colour, but a huge line would be slow.
            content = self._paint(line)[start:end] if 0 < len(line) < 1_500 else self._paint(line[start:end])
        width = max(self._width, 1)
        return Visual.to_strips(self, content.truncate(width, pad=True), width, 1, self.visual_style)[0]

    def _set(self, text: str, paint: Painter) -> bool:
        if len(text) > MAX_CHARS:
            text = f"{text[:MAX_CHARS]}\n… and {len(text) - MAX_CHARS:,} more characters. The workbench reads them all."
        before, self.text = getattr(self, "text", ""), harmless(text).expandtabs(4)
        self._text_lines = self.text.split("\n")
        self._paint = paint
        return not self.text.startswith(before) or not before

    def _wrap(self) -> None:
        width = self._width = self.scrollable_content_region.width
        self._lines = []
        if width > 1:
            words = re.compile(rf".{{1,{width}}}$|.{{{width // 2},{width - 1}}} |.{{{width}}}")
            for number, line in enumerate(self._text_lines):
                narrow = line.isascii() or cell_len(line) == len(line)
                start = 0
                for piece in (words.findall(line) if narrow else chop_cells(line, width)) or [""]:
                    self._lines.append((number, start, start := start + len(piece)))
        self.virtual_size = Size(0, len(self._lines))
        self.refresh()
