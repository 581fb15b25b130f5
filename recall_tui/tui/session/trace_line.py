"""The lines under the timeline that say whether the selected call had the traced text."""

from __future__ import annotations

from textual.content import Content
from textual.widgets import Static

from recall_tui.analysis.trace import Trace
from recall_tui.text import one_line
from recall_tui.tui.look import MUTED, plain, spaced


class TraceLine(Static):
    DEFAULT_CSS = "TraceLine { display: none; height: 2; padding: 0 1; text-wrap: nowrap; text-overflow: ellipsis; }"

    def show(self, trace: Trace | None, call: int) -> None:
        self.display = trace is not None
        if trace:
            verdict, detail = _answer(trace, call)
            self.update(spaced(plain(f"“{one_line(trace.text, 20)}”", "bold"), verdict) + Content("\n") + detail)


def _answer(trace: Trace, call: int) -> tuple[Content, Content]:
    if not trace.stays:
        where = f"It is in {trace.unsent[0].name}, but was not sent." if trace.unsent else "No turn has it either."
        return plain("✗ in no call's window", "$text-error"), plain(where, MUTED)
    stay = next((stay for stay in reversed(trace.stays) if stay.first <= call), trace.stays[0])
    if stay.first <= call <= stay.last:
        verdict, story = plain(f"✓ in call {call}", "$text-success"), stay.ending
    else:
        verdict = plain(f"✗ not in call {call}", "$text-error")
        story = stay.ending if call > stay.last else f"enters at call {stay.first}"
    keys = plain("n next · esc end", "$text-accent")
    return spaced(verdict, story), spaced(keys, plain(f"In {stay.span}, {stay.came}", MUTED))
