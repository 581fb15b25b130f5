"""What the timeline and the top bar say about a session."""

from __future__ import annotations

from textual.content import Content

from recall_tui.analysis.boundaries import boundaries
from recall_tui.analysis.inspection import Moment, Snapshot
from recall_tui.tui.look import count, figure, money, percent, short
from recall_tui.tui.widgets.timeline import Bar, TimelineChart
from recall_tui.window.blocks import BRIEFING

MEASURES = {"tokens": "Context size", "reads": "Cache reads", "writes": "Cache writes", "cost": "Cost"}


def values(snapshot: Snapshot, measure: str) -> list[float]:
    if measure == "tokens":
        return list(snapshot.sizes)
    if measure == "cost":
        return [cost or 0 for cost in snapshot.costs]
    usages = (call.usage for call in snapshot.calls)
    return [(usage.cache_read if measure == "reads" else usage.cache_write) if usage else 0 for usage in usages]


def compaction_marks(snapshot: Snapshot) -> dict[int, str]:
    """Mark the index of the first call after each compaction with C, and after a microcompaction with c."""
    return {index: "c" if each.micro else "C" for index, each in boundaries(snapshot).items()}


def draw(timeline: TimelineChart, snapshot: Snapshot, measure: str) -> None:
    heights, marks = values(snapshot, measure), compaction_marks(snapshot)
    top = max(heights, default=0)
    label = "none" if not top else money(top) if measure == "cost" else short(top)
    timeline.show([Bar(height, marks.get(index, "")) for index, height in enumerate(heights)], top, label, measure)


def figures(snapshot: Snapshot, moment: Moment) -> list[Content | None]:
    call = moment.call
    cost, together, usage = snapshot.totals.cost, snapshot.with_subagents, call.usage if call else None
    return [
        *_sizes(snapshot, moment),
        figure(percent(moment.saved), "saved") if moment.saved and moment.window.origin in (BRIEFING, "sent") else None,
        figure(money(cost), "" if cost is not None else "cost") if snapshot.calls else None,
        figure(f"{call.number}/{len(snapshot.calls)}", "calls") if call else None,
        figure(money(together.cost), "with subagents") if together else None,
        figure(percent(usage.cache_read / usage.prompt), "cached") if usage and usage.prompt else None,
    ]


def _sizes(snapshot: Snapshot, moment: Moment) -> list[Content]:
    """Give the real prompt first. The size of a window that was never sent says so."""
    window, call = moment.window, moment.call
    budget = f" / {window.budget:,}" if window.budget else ""
    if call is None:
        return [figure(count(window.tokens) + budget, "next" if window.budget else "tokens")]
    sent = count(snapshot.sizes[call.number - 1])
    if window.origin == BRIEFING:
        return [figure(sent, "sent"), figure(count(window.tokens) + budget, "briefing").stylize("$text-warning")]
    return [figure(sent + budget, "tokens" if call.usage else "o200k tokens")]


def window_title(moment: Moment) -> str:
    window, call = moment.window, moment.call
    if call:
        return f"Call {call.number} · {'briefing, not sent' if window.origin == BRIEFING else window.origin}"
    return f"After turn {moment.last_turn} · {window.origin}, not sent"


def call_account(snapshot: Snapshot, moment: Moment) -> str:
    """Write one call's figures as the provider gave them."""
    call = moment.call
    if call is None or call.usage is None:
        return "no usage reported"
    usage, paid = call.usage.whole, [each.paid for each in snapshot.billed if each.number == call.number]
    parts = {"uncached": usage.input, "read": usage.cache_read, "written": usage.cache_write, "out": usage.output}
    passes = f"{len(call.usage.others) + 1} passes" if call.usage.others else ""
    notes = (call.usage.tier, passes, money(snapshot.costs[call.number - 1]), "" if all(paid) else "paid elsewhere")
    return " · ".join([*(f"{short(n)} {name}" for name, n in parts.items()), *filter(None, notes)])
