"""The Results pane: one set of results, in whichever view is chosen."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import Any

from textual import on
from textual.content import Content

from recall_tui.query import raw
from recall_tui.session.query_results import tabulate
from recall_tui.text import compact_json, one_line
from recall_tui.tui.look import MUTED, plain
from recall_tui.tui.widgets.dialogs import TextDialog
from recall_tui.tui.widgets.reader import Reader, paint_json
from recall_tui.tui.widgets.rows import Cell, Rows, TableColumn
from recall_tui.tui.widgets.tabs import TabbedPane

_WIDEST_COLUMN = 40
_INDENTED_UP_TO = 3  # Results. More are easier to compare one to a line.


def _indented(result: str) -> str:
    try:
        # Numbers pass through as marked strings, to keep their digits as jq printed them.
        marked = json.loads(
            result, parse_float=lambda digits: f"\0{digits}\0", parse_int=lambda digits: f"\0{digits}\0"
        )
        if "\\u0000" in result:
            return result
        return json.dumps(marked, indent=2, ensure_ascii=False).replace('"\\u0000', "").replace('\\u0000"', "")
    except (ValueError, RecursionError):
        return result


def _cell_text(value: Any) -> str:
    return one_line(value if isinstance(value, str) else compact_json(value))


class ResultsPane(TabbedPane):
    def __init__(self) -> None:
        self._json, self._raw = Reader(), Reader()
        self._table: Rows[dict[str, Any]] = Rows((), self._cells, empty="No rows.")
        super().__init__({"JSON": self._json, "Table": self._table, "Raw": self._raw}, id="results")
        self.results: Sequence[str] = ()
        self._names: list[str] = []

    def show(self, results: Sequence[str]) -> None:
        self.results = results
        if self.active == "Table":
            self._show_table()
        elif self.active == "Raw":
            self._raw.show("\n".join(map(raw, results)), Content)
        else:
            few = len(results) <= _INDENTED_UP_TO and sum(map(len, results)) < 200_000
            self._json.show("\n".join(map(_indented, results) if few else results), paint_json)

    def next_view(self) -> None:
        names = list(self.views)
        self.switch(names[(names.index(self.active) + 1) % len(names)], focus=self.has_focus_within)

    @on(TabbedPane.Switched)
    def _switched(self) -> None:
        self.show(self.results)

    @on(Rows.Selected)
    def _show_row(self, event: Rows.Selected) -> None:
        event.stop()
        self.app.push_screen(TextDialog("Row", _indented(compact_json(event.item)), paint_json))

    def _show_table(self) -> None:
        names, rows = tabulate(self.results)
        self._names, columns, used = names[:40], [], 1
        sample = rows[:100]
        for name in self._names:
            values = [row[name] for row in sample if name in row]
            width = min(max(len(name), *(len(_cell_text(value)) for value in values), 1), _WIDEST_COLUMN)
            numeric = all(isinstance(value, int | float | None) for value in values)
            last = name == self._names[-1] and not numeric
            columns.append(TableColumn(name or '""', 0 if last else width + 1, numeric, needs=used + min(width, 8)))
            used += width + 2
        self._table.columns = columns
        self._table.show(rows, 0)

    def _cells(self, row: dict[str, Any]) -> list[Cell]:
        def cell(value: Any) -> Content:
            style = "" if isinstance(value, str) else MUTED if value is None else "$text-warning"
            return plain(_cell_text(value), style)

        return [cell(row[name]) if name in row else "" for name in self._names]
