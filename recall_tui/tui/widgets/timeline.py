"""One bar for each model call, which can be scrubbed and played."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from itertools import groupby

from textual import events
from textual.content import Content, Span
from textual.message import Message
from textual.timer import Timer
from textual.widget import Widget

from recall_tui.tui.look import MUTED, plain

_PLAY_SECONDS = 0.4  # For each call.
_EIGHTHS = " ▁▂▃▄▅▆▇█"
_LABEL_WIDTH = 9
_WIDEST_BAR = 6
_LIT, _DIMMED = "$success", "$primary 25%"


@dataclass(frozen=True)
class Bar:
    value: float
    mark: str = ""  # One character under the bar.
    style: str = "$primary 70%"


class TimelineChart(Widget):
    """Draws bars over an axis with the cursor and the marks. Calls that outnumber the columns share them."""

    DEFAULT_CSS = "TimelineChart { height: 3; padding: 0 1; text-wrap: nowrap; &.-empty { display: none; } }"
    ALLOW_SELECT = False

    @dataclass
    class Scrubbed(Message):
        index: int

    @dataclass
    class MarkClicked(Message):
        index: int

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        self.bars: Sequence[Bar] = ()
        self.cursor = -1
        self.lit: Collection[int] | None = None  # The bars that stand out, if some do.
        self._top = 0.0
        self._labels = ("", "")
        self._summaries: dict[range, Bar] = {}
        self._player: Timer | None = None

    def show(self, bars: Sequence[Bar], top: float, top_label: str, name: str) -> None:
        self.bars, self._top, self._labels = bars, top, (top_label, name)
        self._summaries = {}
        self.set_class(not bars, "-empty")
        self.refresh()

    def light(self, indexes: Collection[int] | None) -> None:
        """Make these bars stand out and dim the rest, or with None make all alike."""
        self.lit, self._summaries = indexes, {}
        self.refresh()

    def point_at(self, index: int) -> None:
        self.cursor = index
        self.refresh()

    @property
    def playing(self) -> bool:
        return self._player is not None

    def play(self) -> None:
        """Scrub forward by itself, from the start if the cursor is at the end."""
        self.pause()
        self._player = self.set_interval(_PLAY_SECONDS, self._advance)
        self.post_message(self.Scrubbed(self.cursor if 0 <= self.cursor < len(self.bars) - 1 else 0))

    def pause(self) -> None:
        if self._player:
            self._player.stop()
            self._player = None

    def _advance(self) -> None:
        if self.cursor >= len(self.bars) - 2 or not self.screen.is_active:
            self.pause()
        self.post_message(self.Scrubbed(min(self.cursor + 1, len(self.bars) - 1)))

    def on_mouse_down(self, event: events.MouseDown) -> None:
        self._scrub(event)

    def on_click(self, event: events.Click) -> None:
        marked = [index for index in self._under(event) if self.bars[index].mark]
        if marked and event.get_content_offset_capture(self).y == self.size.height - 1:
            self.post_message(self.MarkClicked(marked[0]))

    def on_mouse_move(self, event: events.MouseMove) -> None:
        if event.button == 1:
            self._scrub(event)

    def render(self) -> Content:
        height = self.size.height - 1
        spans = self._columns()
        columns = [self._summarise(calls) for calls in spans]
        lines = []
        for row in range(height):
            floor = (height - 1 - row) * 8
            cells = [_EIGHTHS[max(0, min(8, self._eighths(bar.value, height) - floor))] for bar in columns]
            lines.append(self._row(self._labels[0] if row == 0 else "", cells, [bar.style for bar in columns]))
        marks = ["" if x and spans[x] == spans[x - 1] else bar.mark for x, bar in enumerate(columns)]
        styles = [{"▲": "$accent", "": "$panel"}.get(mark, "$warning") for mark in marks]
        for x, calls in enumerate(spans):
            if not marks[x] and self._is_lit(calls):  # On the axis too, so that it is not told by colour alone.
                marks[x], styles[x] = "▀", _LIT
        lines.append(self._row(self._labels[1], [mark or "▔" for mark in marks], styles))
        return Content("\n").join(lines)

    def _eighths(self, value: float, height: int) -> int:
        return max(round(value / self._top * height * 8), 1) if value and self._top else 0

    def _row(self, label: str, cells: list[str], styles: list[str]) -> Content:
        spans: list[Span] = []
        for style, run in groupby(styles):
            start = spans[-1].end if spans else 0
            spans.append(Span(start, start + len(list(run)), style))
        return plain(label[: _LABEL_WIDTH - 1].rjust(_LABEL_WIDTH - 1) + " ", MUTED) + Content("".join(cells), spans)

    def _columns(self) -> list[range]:
        """Return the calls that each column stands for."""
        width, total = max(self.size.width - _LABEL_WIDTH, 1), len(self.bars)
        if total > width:
            return [range(x * total // width, (x + 1) * total // width) for x in range(width)]
        each = min(width // max(total, 1), _WIDEST_BAR)
        gap = [range(0)] if each > 2 else []
        return [column for index in range(total) for column in [range(index, index + 1)] * (each - len(gap)) + gap]

    def _summarise(self, calls: range) -> Bar:
        if (bar := self._summaries.get(calls)) is None:
            bars = [self.bars[index] for index in calls]
            tallest = max(bars, key=lambda bar: bar.value, default=Bar(0))
            mark = next((bar.mark for bar in bars if bar.mark), "")
            style = tallest.style if self.lit is None else _LIT if self._is_lit(calls) else _DIMMED
            bar = self._summaries[calls] = Bar(tallest.value, mark, style)
        return Bar(bar.value, "▲", "$accent") if self.cursor in calls else bar

    def _is_lit(self, calls: range) -> bool:
        return self.lit is not None and any(index in self.lit for index in calls)

    def _under(self, event: events.MouseEvent) -> range:
        columns, x = self._columns(), event.get_content_offset_capture(self).x - _LABEL_WIDTH
        return columns[x] if 0 <= x < len(columns) else range(0)

    def _scrub(self, event: events.MouseEvent) -> None:
        if (calls := self._under(event)) and self.cursor not in calls:
            self.post_message(self.Scrubbed(calls[0]))
