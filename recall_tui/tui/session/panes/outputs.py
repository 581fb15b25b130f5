"""The Outputs tab."""

from __future__ import annotations

from recall_tui.analysis.inspection import Snapshot
from recall_tui.analysis.outputs import OutputUse, output_uses
from recall_tui.text import plural
from recall_tui.tui.look import MUTED, count, percent, plain, short, spaced
from recall_tui.tui.session.details import Fact
from recall_tui.tui.session.panes.pane import Pane
from recall_tui.tui.widgets.rows import Cell, TableColumn


class OutputsPane(Pane[OutputUse]):
    TITLE, TIP = "Outputs", "List the outputs and large results"
    COLUMNS = (
        TableColumn(),
        TableColumn(width=10, right=True, needs=66),
        TableColumn(width=7, right=True, needs=46),
        TableColumn(width=11, right=True),
    )
    EMPTY = "Large tool results will be listed here."

    def row(self, use: OutputUse) -> list[Cell]:
        if use.saving is not None:
            outcome = plain(f"{percent(use.saving)} saved", "$text-success" if use.saving > 0 else "$text-error")
        else:
            outcome = plain(f"×{use.carried} = {short(use.tokens * use.carried)}" if use.carried else "", MUTED)
        queries = plural(len(use.queries), "query", "queries") if use.queries else ""
        return [
            spaced(plain(use.ref, "$text-accent"), use.tool, gap=" "),
            plain(queries, MUTED),
            count(use.tokens),
            outcome,
        ]

    def subject(self, use: OutputUse) -> Fact:
        return Fact(use.ref, use.account(), ref=use.ref)

    def read(self, snapshot: Snapshot) -> list[OutputUse]:
        return output_uses(snapshot)

    def show_past(self, past: Snapshot) -> None:
        self.show(output_uses(past))
