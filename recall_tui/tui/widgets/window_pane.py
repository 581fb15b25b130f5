"""A window: a gauge of what fills it, over its blocks."""

from __future__ import annotations

from textual.app import ComposeResult
from textual.containers import Vertical
from textual.content import Content
from textual.widget import Widget

from recall_tui.analysis.breakdown import by_category, category
from recall_tui.tui.look import CATEGORY_LOOK, MUTED, count, plain, short, spaced
from recall_tui.tui.widgets.rows import Cell, Column, Rows
from recall_tui.window import Block, Form, Window

_FORM_STYLES = {Form.INLINE: MUTED, Form.DESCRIPTOR: "$text-accent"}


class Gauge(Widget):
    DEFAULT_CSS = "Gauge { height: auto; padding: 0 1; }"

    def __init__(self) -> None:
        super().__init__()
        self._totals: dict[str, int] = {}
        self._capacity = 0

    def show(self, window: Window) -> None:
        self._totals = by_category(window)
        self._capacity = max(window.budget or 0, sum(self._totals.values()))
        self.refresh(layout=True)

    def render(self) -> Content:
        width, used = self.size.width or 40, 0
        bar = Content()
        for name, tokens in self._totals.items():
            used += tokens
            pattern, style = CATEGORY_LOOK[name]
            bar += plain(pattern * max(round(used / self._capacity * width) - bar.cell_length, 1), style)
        bar = (bar + plain("·" * width, "$panel")).truncate(width)
        largest = sorted(self._totals, key=self._totals.__getitem__, reverse=True)
        legend = [
            spaced(plain(*CATEGORY_LOOK[name]), plain(name, MUTED), short(self._totals[name]), gap=" ")
            for name in largest
        ]
        while len(legend) > 1 and spaced(*legend).cell_length > width:
            legend.pop()
        return bar + Content("\n") + spaced(*legend)

    def get_content_height(self, *_: object) -> int:
        return 2


def block_cells(block: Block) -> list[Cell]:
    pattern, style = CATEGORY_LOOK[category(block)]
    reason = plain(block.reason, MUTED)
    return [
        spaced(plain(pattern, style), block.label, gap=" "),
        count(block.tokens),
        plain(block.form.value, _FORM_STYLES.get(block.form, "$text-warning")),
        reason,
    ]


class WindowPane(Vertical):
    DEFAULT_CSS = "WindowPane > Rows { height: 1fr; }"

    def __init__(self, *, id: str | None = None) -> None:
        super().__init__(id=id)
        columns = (Column(), Column(width=7, right=True), Column(width=10), Column(needs=60))
        self.blocks = Rows(columns, block_cells, empty="The window is empty.", id="blocks")
        self.window = Window(())

    def compose(self) -> ComposeResult:
        yield Gauge()
        yield self.blocks

    def show(self, window: Window, title: str, turn: int = 0) -> None:
        """The cursor goes to the block of `turn`, or else to the end."""
        self.window = window
        self.border_title = plain(title)
        self.query_one(Gauge).show(window)
        places = (index for index, block in enumerate(window.blocks) if block.turn and block.turn.seq == turn)
        self.blocks.show(window.blocks, next(places, len(window.blocks)))
        facts = [f"{window.omitted['turns']:,} turns left out"] if window.omitted["turns"] else []
        if window.provider_tokens is not None:
            facts.append(f"provider {window.provider_tokens:,}")
        self.border_subtitle = plain(" · ".join([*facts, f"o200k {window.tokens:,}"]))
