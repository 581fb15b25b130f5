"""One session: its turns, and the window at the selected one."""

from __future__ import annotations

import asyncio
from contextlib import closing

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.content import Content
from textual.widgets import Footer, Input

from recall_tui.analysis.inspection import Inspection, Moment, Snapshot
from recall_tui.analysis.outputs import OutputUse, output_uses
from recall_tui.api.core import Core
from recall_tui.api.memory_views import with_corrections
from recall_tui.api.refs import resolve
from recall_tui.api.working_state import LIST_FIELDS, update_state
from recall_tui.api.writer import SessionWriter
from recall_tui.records import Call, Kind, LogTurn, Session, WorkingState
from recall_tui.text import plural
from recall_tui.tui.look import MUTED, count, figure, money, percent, plain, short
from recall_tui.tui.session import state, turns
from recall_tui.tui.session.prompt import ask_agent
from recall_tui.tui.widgets.dialogs import TextDialog
from recall_tui.tui.widgets.reader import Reader, paint_headings, paint_json
from recall_tui.tui.widgets.rows import Cell, Column, Rows
from recall_tui.tui.widgets.screen import MainScreen, pane
from recall_tui.tui.widgets.tabs import TabbedPane
from recall_tui.tui.widgets.timeline import Bar, Timeline
from recall_tui.tui.widgets.topbar import TopBar
from recall_tui.tui.widgets.window_pane import WindowPane
from recall_tui.window import Block

_OUTPUT_COLUMNS = (Column(width=11), Column(), Column(width=7, right=True), Column(width=10, right=True))
_PREVIEW_CHARS = 20_000


def _output_cells(use: OutputUse) -> list[Cell]:
    queries = plural(len(use.queries), "query", "queries") if use.queries else ""
    return [plain(use.ref, "$text-accent"), use.tool, count(use.tokens), plain(queries, MUTED)]


class SessionScreen(MainScreen):
    AUTO_FOCUS = "#turns"
    ABOUT = "Select a turn to see the window at that point. Enter on an output opens it in the workbench."
    BINDINGS = [
        Binding("escape", "back", "Back"),
        Binding("left", "step(-1)", "Previous call", show=False),
        Binding("right", "step(1)", "Call", key_display="←→", tooltip="Step through the model calls"),
        Binding("b", "toggle_briefing", "Briefing", tooltip="Switch between the recorded window and our briefing"),
        Binding("w", "window_text", "Text", tooltip="Read the whole window as text"),
        Binding("1", "tab('Outputs')", "Outputs", show=False, tooltip="List the outputs and large results"),
        Binding("2", "tab('State')", "State", show=False, tooltip="Show and edit working state, pointers and actions"),
        Binding("3", "tab('Memory')", "Memory", show=False, tooltip="List the memories and their corrections"),
        Binding("i", "focus_prompt", "Ask", tooltip="Type to the agent"),
    ]

    def __init__(self, core: Core, session: Session, turn: int = 0) -> None:
        super().__init__(core)
        self.inspection = Inspection(core, session)
        self.snapshot = Snapshot(session)
        self.recorded = True
        self.moment: Moment | None = None
        self._first_turn = turn
        self._streamed = ""
        self._busy = False
        self.turns = Rows(turns.COLUMNS, turns.turn_cells, empty="No turns yet. Ask the agent below.", id="turns")
        self.text = Reader(id="text")
        self.window = WindowPane(id="window")
        self.outputs = Rows(
            _OUTPUT_COLUMNS, _output_cells, empty="Large tool results will be listed here.", id="outputs"
        )
        self.state = state.fact_list("An imported log has no working state. Fork it to give it one.", id="state")
        self.memory = state.fact_list(
            "Nothing is remembered yet. `recall-tui memories --import FILE` adds some.", id="memory"
        )
        self.tabs = TabbedPane({"Outputs": self.outputs, "State": self.state, "Memory": self.memory}, id="tabs")
        self.timeline = Timeline()

    def compose(self) -> ComposeResult:
        yield TopBar(self.snapshot.session.title)
        yield self.timeline
        with Horizontal():
            yield Vertical(pane(self.turns, "Turns"), pane(self.text, "Text"), id="left")
            yield Vertical(pane(self.window, "Window"), self.tabs, id="right")
        yield Input(placeholder="> ask the agent", compact=True, id="prompt")
        yield Footer(compact=True)

    def on_mount(self) -> None:
        demo = self.app.start.demo
        if demo and self.snapshot.session == self.app.start.session and not self.snapshot.session.turns:
            self.spawn("agent", self._ask, *demo.prompts)

    def on_screen_resume(self) -> None:
        self.store_changed()

    def store_changed(self) -> None:
        self.spawn("refresh", self._refresh)

    async def _refresh(self) -> None:
        old, snapshot = self.snapshot, await self.in_thread(self.inspection.refresh)
        self.snapshot = snapshot
        sizes = snapshot.sizes
        self.timeline.show([Bar(size) for size in sizes], max(sizes, default=0), short(max(sizes, default=0)), "tokens")
        self.outputs.show(output_uses(snapshot))
        self._list_memories()
        following = self.turns.cursor >= len(old.turns) - 1
        cursor = self._first_turn - 1 if self._first_turn else len(snapshot.turns) if following else None
        self._first_turn = 0
        self.turns.show(snapshot.turns, cursor)
        if len(snapshot.turns) != len(old.turns):
            self._streamed = ""
        if following or cursor is not None:
            self._inspect()

    def _inspect(self, call: Call | None = None) -> None:
        turn = self.turns.current
        at_the_end = not self.snapshot.session.imported and self.turns.cursor == len(self.turns.items) - 1
        if call is None and turn and not at_the_end:  # At the end, what matters is the window of the next call.
            call = self.snapshot.call_at(turn)
        self.spawn("window", self._show_window, call, turn)
        if turn and not self._streamed:
            self.spawn("text", self._show_turn, turn)

    async def _show_window(self, call: Call | None, turn: LogTurn | None) -> None:
        self.timeline.point_at(call.number - 1 if call else len(self.snapshot.calls))
        if call:
            moment = await self.in_thread(self.inspection.at_call, call, recorded=self.recorded)
        else:
            moment = await self.in_thread(self.inspection.at_turn, turn, recorded=self.recorded)
        self.moment, window = moment, moment.window
        place = f"call {call.number}" if call else f"after turn {moment.last_turn}"
        self.window.show(window, f"Window · {place} · {window.origin}", turn.seq if turn else 0)
        self.state.show([] if self.snapshot.session.imported else state.state_facts(moment.notes))
        size = count(window.provider_tokens if window.not_logged is not None else window.tokens)
        self.query_one(TopBar).show(
            self.snapshot.session.title or self.snapshot.session.id,
            plain("● live", "$text-success") if self._busy else None,
            figure(f"{size} / {window.budget:,}" if window.budget else size, "tokens"),
            figure(percent(moment.saved), "saved") if moment.saved else None,
            figure(money(self.core.catalog.total(self.snapshot.calls)), "cost"),
        )

    async def _show_turn(self, turn: LogTurn) -> None:
        text = await self.in_thread(self.inspection.log.text, turn)
        self.text.border_title = plain(f"Turn {turn.seq} · {turn.label} {turn.name}".rstrip())
        self.text.show(text[:_PREVIEW_CHARS], paint_json if turn.kind == Kind.TOOL_CALL else Content)

    @on(Rows.Highlighted, "#turns")
    def _turn_highlighted(self) -> None:
        self._inspect()

    @on(Rows.Highlighted, "#blocks")
    def _block_highlighted(self, event: Rows.Highlighted) -> None:
        self.spawn("text", self._show_block, event.item)

    async def _show_block(self, block: Block) -> None:
        self.text.show((await self.in_thread(lambda: block.text))[:_PREVIEW_CHARS])
        self.text.border_title = plain(f"{block.label} · {block.reason}")

    @on(TabbedPane.Switched)
    def _list_memories(self) -> None:
        async def load() -> None:
            self.memory.show(state.memory_facts(await self.in_thread(with_corrections, self.core.store, 500)))

        if self.tabs.active == "Memory":
            self.spawn("memory", load)

    @on(Rows.Selected, "#state, #memory")
    def _open_fact(self, event: Rows.Selected) -> None:
        if event.item.field:
            self.spawn("dialog", self._edit_state, event.item.field)
        else:
            self.app.push_screen(TextDialog(event.item.label, event.item.text))

    async def _edit_state(self, name: str) -> None:
        """It is always the newest state that is edited, whichever moment is on show."""
        newest = (await self.in_thread(self.inspection.log.now)).notes.state or WorkingState()
        title = f"Working state: {name}" + (", one to a line" if name in LIST_FIELDS else "")
        text = await self.app.push_screen_wait(state.EditDialog(title, state.field_text(newest, name)))
        if text is not None:
            with closing(SessionWriter.open(self.core, self.snapshot.session.id, self.core.policy())) as writer:
                update_state(writer, {name: state.field_value(name, text)})
            self.turns.move_to(len(self.turns.items))
            self.timeline.point_at(len(self.snapshot.calls))

    @on(Rows.Selected, "#turns, #blocks, #outputs")
    def _selected(self, event: Rows.Selected) -> None:
        item = event.item.turn if isinstance(event.item, Block) else event.item
        if item:
            self.spawn("open", self._open_ref, item.ref)

    async def _open_ref(self, ref: str) -> None:
        self.app.open_workbench(await self.in_thread(resolve, self.core, ref, self.snapshot.session))

    @on(Timeline.Scrubbed)
    def _scrubbed(self, event: Timeline.Scrubbed) -> None:
        self.action_step(event.index - self.timeline.cursor)

    def action_step(self, calls: int) -> None:
        if self.snapshot.calls:
            call = self.snapshot.calls[max(0, min(self.timeline.cursor + calls, len(self.snapshot.calls) - 1))]
            if turn := self.snapshot.turn_at(call):
                self.turns.move_to(turn.seq - 1)
            self.timeline.point_at(call.number - 1)
            self._inspect(call)

    def action_toggle_briefing(self) -> None:
        self.recorded = not self.recorded
        self._inspect(self.moment.call if self.moment else None)

    def action_window_text(self) -> None:
        async def show() -> None:
            text = await self.in_thread(lambda: self.window.window.text)
            self.app.push_screen(TextDialog("The window as text", text, paint_headings))

        self.spawn("open", show)

    def action_tab(self, name: str) -> None:
        self.tabs.switch(name)

    def action_focus_prompt(self) -> None:
        self.query_one("#prompt").focus()

    def action_back(self) -> None:
        if self.focused and self.focused.id == "prompt":
            self.turns.focus()
        else:
            self.app.pop_screen()

    @on(Input.Submitted, "#prompt")
    def _submitted(self, event: Input.Submitted) -> None:
        if event.value.strip() and not self._busy:
            self.spawn("agent", self._ask, event.value)
            event.input.clear()

    async def _ask(self, *prompts: str) -> None:
        def on_text(text: str) -> None:
            self._streamed += text
            self.text.border_title = plain("The agent is writing")
            self.text.show(self._streamed, at_end=True)

        self._busy = True
        try:
            for prompt in prompts:
                await ask_agent(self.core, self.snapshot.session, self.app.start.demo, prompt, on_text)
                await asyncio.sleep(self.app.start.demo.pause if self.app.start.demo else 0)
        finally:
            self._busy = False
            self._streamed = ""
        self.store_changed()
