"""Playing a session, with nothing shown that came after the selected call."""

from __future__ import annotations

from typing import TYPE_CHECKING

from recall_tui.analysis.outputs import output_uses
from recall_tui.records import Call

if TYPE_CHECKING:
    from recall_tui.tui.session.screen import SessionScreen


class Playback:
    def __init__(self, screen: SessionScreen) -> None:
        self.on = False
        self._screen = screen

    @property
    def status(self) -> str:
        return "" if not self.on else "▶ playing" if self._screen.timeline.playing else "‖ paused"

    def toggle(self) -> None:
        timeline = self._screen.timeline
        if timeline.playing:
            timeline.pause()
        elif timeline.bars:
            self.on = True
            timeline.play()

    def show(self, call: Call) -> None:
        past = self._screen.snapshot.up_to(call)
        self._screen.turns.show(past.turns, len(past.turns))
        self._screen.panels.outputs.show(output_uses(past))

    def end(self) -> None:
        if self.on:
            self.on = False
            self._screen.timeline.pause()
            self._screen.turns.show(self._screen.snapshot.turns)
            self._screen.store_changed()
