"""The Session screen's timeline."""

from __future__ import annotations

from recall_tui.analysis.inspection import Snapshot
from recall_tui.tui.session import chart
from recall_tui.tui.widgets.timeline import TimelineChart


class Playback(TimelineChart):
    """Charts one measure of a session, and plays it. While it is `on`, nothing after the cursor is to be shown."""

    on = False
    measure = "tokens"

    @property
    def status(self) -> str:
        return "" if not self.on else "▶ playing" if self.playing else "‖ paused"

    def next_measure(self, snapshot: Snapshot) -> None:
        names = list(chart.MEASURES)
        self.measure = names[(names.index(self.measure) + 1) % len(names)]
        chart.draw(self, snapshot, self.measure)

    def toggle(self) -> None:
        if self.playing:
            self.pause()
        elif self.bars:
            self.on = True
            self.play()

    def end(self) -> None:
        self.on = False
        self.pause()
