"""One session: its turns, and the window at the selected one."""

from __future__ import annotations

import asyncio
from contextlib import ExitStack

from textual import on
from textual.app import ComposeResult
from textual.binding import Binding
from textual.containers import Horizontal, Vertical
from textual.widgets import Footer

from recall_tui.analysis.findings import find
from recall_tui.analysis.inspection import Inspection, Moment, Snapshot
from recall_tui.analysis.outputs import OutputUse, output_uses
from recall_tui.memory.views import with_corrections
from recall_tui.records import Call, Kind, LogTurn, Session
from recall_tui.session.core import Core
from recall_tui.session.refs import resolve
from recall_tui.tui.look import incomplete, plain
from recall_tui.tui.session import chart, state, turns
from recall_tui.tui.session.details import DetailPane
from recall_tui.tui.session.forking import ask_and_fork
from recall_tui.tui.session.panels import TABS, Panels
from recall_tui.tui.session.playback import Playback
from recall_tui.tui.shell.shell import Shell
from recall_tui.tui.widgets.dialogs import TextDialog
from recall_tui.tui.widgets.reader import paint_headings
from recall_tui.tui.widgets.rows import Rows
from recall_tui.tui.widgets.screen import MainScreen, pane
from recall_tui.tui.widgets.tabs import TabbedPane
from recall_tui.tui.widgets.timeline import Timeline
from recall_tui.tui.widgets.topbar import TopBar
from recall_tui.tui.widgets.window_pane import WindowPane

_FINDINGS_AFTER_SECONDS = 0.3  # Of quiet, so that a session that is streaming in is not analysed at every turn.


class SessionScreen(MainScreen):
    AUTO_FOCUS = "#turns"
    ABOUT = (
        "Select a turn to see the window of the call that made it, or first carried it. Enter on a tool result opens "
        "it in the workbench, and on a call marked ↳ opens its subagent.\n\n"
        "The timeline has a bar for each call; C marks a compaction and c a microcompaction.\n\n"
        "An imported window is reconstructed from its log. What the provider counted beyond the logged text, such as "
        'the system prompt and tool schemas, is "not logged". Our own counts are o200k tokens. A block\'s lifetime '
        "is its tokens times the calls that carried it."
    )
    BINDINGS = [
        Binding("escape", "back", "Back"),
        Binding("left", "step(-1)", "Previous call", show=False),
        Binding("right", "step(1)", "Call", key_display="←→", tooltip="Step through the model calls"),
        Binding(
            "b",
            "toggle_briefing",
            "Briefing",
            show=False,
            tooltip="Switch between the recorded window and our briefing",
        ),
        Binding("space", "play", "Play", tooltip="Play or pause; Escape ends the playback"),
        Binding("r", "replay", "Replay", tooltip="Replay the session under another policy"),
        Binding("f", "fork", "Fork", show=False, tooltip="Go on from this call with the built-in agent"),
        Binding("c", "compare", "Compare", show=False, tooltip="Compare a fork with its parent"),
        Binding("s", "sort", "Sort", show=False, tooltip="Sort the window by lifetime cost, or put it back in order"),
        Binding("m", "next_measure", "Measure", show=False, tooltip="Chart context size, cache reads, writes or cost"),
        Binding("w", "window_text", "Window text", show=False, tooltip="Read the whole window as text"),
        Binding("v", "view_text", "View", show=False, tooltip="Read the selected text on the whole screen"),
        Binding("slash", "app.search", "Search", show=False, tooltip="Search the text of all sessions"),
        Binding("t", "toggle_chat", "Conversation", show=False, tooltip="Show the turns as a conversation, or a list"),
        Binding("i", "focus_prompt", "Ask", tooltip="Type to the agent"),
        *(
            Binding(str(n), f"tab('{name}')", name, show=name == "Findings", tooltip=tip)
            for n, (name, tip) in enumerate(TABS.items(), 1)
        ),
    ]

    def __init__(self, core: Core, session: Session, turn: int = 0, *, chat: bool = False) -> None:
        super().__init__(core)
        self.inspection = Inspection(core, session)
        self.snapshot = Snapshot(session)
        self.recorded = True
        self.moment: Moment | None = None
        self.measure = "tokens"
        self._first_turn = turn
        self._chat = chat
        self.playback = Playback(self)
        self.turns: Rows[LogTurn] = Rows(
            turns.COLUMNS, lambda turn: turns.turn_cells(turn, self.snapshot), empty="Reading…", id="turns"
        )
        self.details = DetailPane(self)
        self.window = WindowPane(id="window")
        self.panels = Panels()
        self.timeline = Timeline()
        self.shell = Shell(self)

    def compose(self) -> ComposeResult:
        yield TopBar(self.snapshot.session.title)
        yield self.timeline
        with Horizontal():
            left = (pane(self.turns, "Turns"), pane(self.details, "Text"), pane(self.shell.transcript, "Conversation"))
            yield Vertical(*left, id="left")
            yield Vertical(pane(self.window, "Window"), self.panels, id="right")
        yield self.shell
        yield Footer(compact=True)

    def on_mount(self) -> None:
        session, demo = self.snapshot.session, self.app.start.demo
        if session.imported:
            self.spawn("follow", self.app.imports.follow, session)
        self.set_interval(1, self._show_figures)  # "live" and the progress of an import change with time alone.
        if demo and session == self.app.start.session and not session.turns:
            self.shell.send(*demo.prompts, pause=demo.pause)
        if self._chat:
            self.show_chat(True)
            self.shell.prompt.focus()

    def on_screen_resume(self) -> None:
        self.store_changed()

    async def reload(self) -> None:
        snapshot = await self.in_thread(self.inspection.refresh)
        self._show_snapshot(snapshot, await self.in_thread(output_uses, snapshot))
        await self.shell.catch_up()

    def _show_snapshot(self, snapshot: Snapshot, uses: list[OutputUse]) -> None:
        old, self.snapshot = self.snapshot, snapshot
        chart.draw(self.timeline, snapshot, self.measure)
        if self.playback.on:
            return
        self.panels.outputs.show(uses)
        self.panels.show_log(snapshot)
        self._list_memories()
        following = self.turns.cursor >= len(old.turns) - 1
        cursor = self._first_turn - 1 if self._first_turn else len(snapshot.turns) if following else None
        self._first_turn = 0
        self.turns.empty = "No turns yet." if snapshot.session.imported else "No turns yet. Press i and ask the agent."
        self.turns.show(snapshot.turns, cursor)
        if snapshot.session.pos != old.session.pos or snapshot.session.epoch != old.session.epoch or not self.moment:
            self.spawn("findings", self._list_findings, snapshot)
            if cursor is not None or snapshot.session.epoch != old.session.epoch:
                self._inspect()
        self._show_figures()

    async def _list_findings(self, snapshot: Snapshot) -> None:
        await asyncio.sleep(_FINDINGS_AFTER_SECONDS)
        while self.app.imports.progress(snapshot.session) is not None:
            await asyncio.sleep(_FINDINGS_AFTER_SECONDS)
        findings = await asyncio.to_thread(find, self.core, snapshot)
        self.panels.findings.show(findings)
        self.panels.badge("Findings", len(findings))

    def _inspect(self, call: Call | None = None) -> None:
        turn = self.turns.current
        at_the_end = not self.snapshot.session.imported and self.turns.cursor == len(self.snapshot.turns) - 1
        if call is None and turn and not at_the_end:  # At the end, what matters is the window of the next call.
            call = self.snapshot.call_at(turn)
        self.timeline.point_at(call.number - 1 if call else len(self.snapshot.calls))
        if turn and not self.shell.streamed:
            self.details.describe(turn)
        self.spawn("window", self._show_window, call, turn, self.hold_frame())

    async def _show_window(self, call: Call | None, turn: LogTurn | None, frame: ExitStack) -> None:
        if call:
            moment = await self.in_thread(self.inspection.at_call, call, recorded=self.recorded)
        else:
            moment = await self.in_thread(self.inspection.at_turn, turn, recorded=self.recorded)
        self.moment = moment
        place = f"Call {call.number}" if call else f"After turn {moment.last_turn}"
        lifetimes = self.snapshot.lifetimes if moment.window.origin != "briefing" else None
        self.window.turns = self.snapshot.turns
        self.window.show(moment.window, f"{place} · {moment.window.origin}", turn.seq if turn else 0, lifetimes)
        self.panels.show_moment(self.snapshot, moment)
        if call is None:
            self.shell.show_window(moment.window)
        self._show_figures()
        frame.close()

    def _show_figures(self) -> None:
        session = self.snapshot.session
        progress = self.app.imports.progress(session)
        live = self.playback.status or ("● live" if self.shell.busy or self.snapshot.live else "")
        status = plain(live if progress is None else f"importing {progress:.0%}", "$text-success")
        warning = incomplete([session]) if progress is None else None
        figures = chart.figures(self.snapshot, self.moment) if self.moment else []
        self.query_one(TopBar).show(session.title or session.id, warning, status, *figures)

    @on(Rows.Highlighted)
    def _highlighted(self, event: Rows.Highlighted) -> None:
        if event.rows is self.turns:
            self._inspect()
        elif event.rows is not self.panels.shares:
            self.details.describe(event.item)

    @on(TabbedPane.Switched)
    def _tab_switched(self) -> None:
        self._list_memories()
        if self.moment:
            self.panels.caption(self.snapshot, self.moment)
        if (
            isinstance(self.focused, Rows)
            and self.focused not in (self.turns, self.panels.shares)
            and self.focused.current
        ):
            self.details.describe(self.focused.current)

    def _list_memories(self) -> None:
        async def load() -> None:
            self.panels.memory.show(state.memory_facts(await self.in_thread(with_corrections, self.core.store, 500)))

        if self.panels.active == "Memory":
            self.spawn("memory", load)

    @on(Rows.Selected, "#turns")
    def _open_turn(self, event: Rows.Selected) -> None:
        turn = event.item
        if child := self.snapshot.subagent_of(turn):
            self.app.open_session(child)
        elif turn.kind == Kind.TOOL_RESULT or turn.output_ref:
            self.spawn("dialog", self._open_ref, turn.ref)
        else:
            self.action_view_text()

    @on(Rows.Selected, "#outputs")
    def _open_output(self, event: Rows.Selected) -> None:
        self.spawn("dialog", self._open_ref, event.item.ref)

    async def _open_ref(self, ref: str) -> None:
        self.app.open_workbench(await self.in_thread(resolve, self.core, ref, self.snapshot.session))

    @on(Rows.Selected, "#blocks, #changes")
    def _open_block(self, event: Rows.Selected) -> None:
        block = getattr(event.item, "block", event.item)
        if block.turn and block.turn.kind == Kind.TOOL_RESULT:
            self.spawn("dialog", self._open_ref, block.turn.ref)
        else:
            self.spawn("dialog", self.details.view, block)

    @on(Rows.Selected, "#findings")
    def _jump_to_finding(self, event: Rows.Selected) -> None:
        self.turns.move_to(event.item.turn - 1)
        self.turns.focus()
        self._inspect()

    @on(Rows.Selected, "#state, #memory, #log")
    def _open_fact(self, event: Rows.Selected) -> None:
        if event.item.session:
            self.app.open_session(event.item.session)
        elif event.item.field:
            self.spawn("dialog", state.edit, self, event.item.field)
        else:
            self.spawn("dialog", self.details.view, event.item)

    @on(Timeline.Scrubbed)
    def _scrubbed(self, event: Timeline.Scrubbed) -> None:
        self.action_step(event.index - self.timeline.cursor)

    def action_step(self, calls: int) -> None:
        if self.snapshot.calls:
            call = self.snapshot.calls[max(0, min(self.timeline.cursor + calls, len(self.snapshot.calls) - 1))]
            if self.playback.on:
                self.playback.show(call)
            elif turn := self.snapshot.turn_at(call):
                self.turns.move_to(turn.seq - 1)
            self._inspect(call)

    def action_play(self) -> None:
        self.playback.toggle()
        self._show_figures()

    def action_replay(self) -> None:
        self.app.open_replay(self.snapshot.session, self.moment.call.number if self.moment and self.moment.call else 0)

    def action_fork(self) -> None:
        self.spawn("dialog", ask_and_fork, self, self.snapshot.session, self.moment.call if self.moment else None)

    def action_compare(self) -> None:
        if parent := self.core.store.sessions.get(self.snapshot.session.forked_from):
            self.app.open_comparison(parent, self.snapshot.session)
        else:
            self.app.tell("This is not a fork. To compare any two sessions, mark them in the list.")

    def action_toggle_briefing(self) -> None:
        self.recorded = not self.recorded
        self._inspect(self.moment.call if self.moment else None)

    def action_sort(self) -> None:
        self.window.toggle_sort()

    def action_next_measure(self) -> None:
        names = list(chart.MEASURES)
        self.measure = names[(names.index(self.measure) + 1) % len(names)]
        chart.draw(self.timeline, self.snapshot, self.measure)

    def action_window_text(self) -> None:
        async def show() -> None:
            text = await self.in_thread(lambda: self.window.window.text)
            self.app.push_screen(TextDialog("The window as text", text, paint_headings))

        self.spawn("dialog", show)

    def action_view_text(self) -> None:
        self.spawn("dialog", self.details.view, self.details.item)

    def action_tab(self, name: str) -> None:
        self.panels.switch(name)

    def action_focus_prompt(self) -> None:
        self.shell.prompt.focus()

    def action_toggle_chat(self) -> None:
        self.show_chat(not self.has_class("-chat"))
        (self.shell.transcript if self.has_class("-chat") else self.turns).focus()

    def show_chat(self, shown: bool) -> None:
        self.set_class(shown, "-chat")
        self.shell.transcript.display = shown
        if shown:
            self.playback.end()
            self.turns.move_to(len(self.turns.items))
            self.store_changed()

    def action_back(self) -> None:
        if self.shell.busy:
            self.shell.interrupt()
        elif self.shell.prompt.has_focus or self.has_class("-chat"):
            self.show_chat(False)
            self.turns.focus()
        elif self.playback.on:
            self.playback.end()
        else:
            self.app.pop_screen()
