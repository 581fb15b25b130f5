"""The tabs under the window."""

from __future__ import annotations

from dataclasses import replace

from textual.content import Content

from recall_tui.analysis.breakdown import by_category, by_tool
from recall_tui.analysis.changes import BlockChange
from recall_tui.analysis.findings import Finding
from recall_tui.analysis.inspection import Moment, Snapshot
from recall_tui.analysis.outputs import OutputUse
from recall_tui.records import Skipped, UnknownRow
from recall_tui.text import compact_json, plural
from recall_tui.tui.look import CATEGORY_LOOK, MUTED, count, money, percent, plain, short, spaced
from recall_tui.tui.session import chart, state
from recall_tui.tui.widgets.rows import Cell, Column, Rows
from recall_tui.tui.widgets.tabs import TabbedPane
from recall_tui.tui.widgets.window_pane import CHANGE_COLUMNS, change_cells

Share = tuple[Content, int, float]


def _output_cells(use: OutputUse) -> list[Cell]:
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


def _finding_cells(finding: Finding) -> list[Cell]:
    cost = "" if finding.cost is None else money(finding.cost)
    return [plain(short(finding.tokens), "bold $text-warning"), plain(cost, MUTED), finding.title]


def _share_cells(share: Share) -> list[Cell]:
    name, tokens, part = share
    return [name, count(tokens), percent(part), plain("━" * round(part * 20), "$primary")]


def _log_fact(record: Skipped | UnknownRow) -> state.Fact:
    if isinstance(record, UnknownRow):
        return state.Fact("unknown", compact_json(record.row))
    place = f"line {record.line}" if isinstance(record.line, int) else record.line
    return state.Fact("skipped", f"{place}: {record.reason}", "$text-error")


class Panels(TabbedPane):
    def __init__(self) -> None:
        number = Column(width=7, right=True)
        self.outputs: Rows[OutputUse] = Rows(
            (Column(), Column(width=10, right=True, needs=66), replace(number, needs=46), Column(width=11, right=True)),
            _output_cells,
            empty="Large tool results will be listed here.",
            id="outputs",
        )
        self.findings: Rows[Finding] = Rows(
            (Column(width=5, right=True), Column(width=7, right=True, needs=56), Column()),
            _finding_cells,
            empty="Nothing stands out in this session.",
            id="findings",
        )
        self.changes: Rows[BlockChange] = Rows(
            CHANGE_COLUMNS, change_cells, empty="Select a model call with ← →.", id="changes"
        )
        self.shares: Rows[Share] = Rows(
            (Column(), number, Column(width=5, right=True), Column(width=20, needs=56)), _share_cells, id="shares"
        )
        self.state = state.fact_list("An imported log has no working state. Fork it to give it one.", id="state")
        self.memory = state.fact_list(
            "Nothing is remembered yet. `recall-tui memories --import FILE` adds some.", id="memory"
        )
        self.log_facts = state.fact_list("Every line of the log was read and understood.", id="log")
        views = (self.outputs, self.findings, self.changes, self.shares, self.state, self.memory, self.log_facts)
        super().__init__(dict(zip(TABS, views, strict=True)), id="tabs")

    def show_log(self, snapshot: Snapshot) -> None:
        subagents = [
            state.Fact("subagent", f"{child.id} {child.title}", "$text-accent", session=child)
            for child in snapshot.children
        ]
        self.log_facts.show([*subagents, *map(_log_fact, snapshot.oddities)])
        self.badge("Log", len(snapshot.logged(Skipped)))

    def show_moment(self, snapshot: Snapshot, moment: Moment) -> None:
        self.state.show([] if snapshot.session.imported else state.state_facts(moment.notes))
        self.changes.show(moment.changes)
        kinds = by_category(moment.window)
        total = max(sum(kinds.values()), 1)
        named = [(spaced(plain(*CATEGORY_LOOK[name]), name, gap=" "), tokens) for name, tokens in kinds.items()]
        named.sort(key=lambda pair: -pair[1])
        named += [(spaced(plain("tool", MUTED), name, gap=" "), n) for name, n in by_tool(moment.window).items()]
        self.shares.show([(name, tokens, tokens / total) for name, tokens in named])
        self.caption(snapshot, moment)

    def caption(self, snapshot: Snapshot, moment: Moment) -> None:
        captions = {"Changes": moment.cause, "Breakdown": chart.call_account(snapshot, moment)}
        self.border_subtitle = plain(captions.get(self.active, ""))


TABS = {
    "Outputs": "List the outputs and large results",
    "Findings": "List what wasted tokens, and the remedies",
    "Changes": "Show what entered and left since the previous call",
    "Breakdown": "Break the window down by kind and by tool",
    "State": "Show and edit working state, pointers and actions",
    "Memory": "List the memories and their corrections",
    "Log": "List subagents, skipped lines and unknown records",
}
