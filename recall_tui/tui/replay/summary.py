"""Recorded against what-if, in a few rows."""

from __future__ import annotations

from textual.content import Content

from recall_tui.analysis.replay import Outcome, ratio
from recall_tui.analysis.sweep import WANTED_EVIDENCE, WANTED_QUOTES
from recall_tui.text import plural
from recall_tui.tui.look import MUTED, money, percent, plain, short


def summary(before: Outcome, after: Outcome) -> Content:
    def dollars(outcome: Outcome, cost: float) -> str:
        return money(cost if outcome.priced else None)

    def share(part: float, whole: float) -> Content:
        value = ratio(part, whole)
        return plain(
            f"×{value:.2f}".rjust(7),
            "bold $text-success" if value < 0.995 else "bold $text-error" if value > 1.005 else MUTED,
        )

    def seen(needed: int, missed: int, wanted: float) -> tuple[str, str, Content]:
        value = ratio(needed - missed, needed)
        style = "bold $text-success" if value >= wanted else "bold $text-error"
        return f"{needed:,}", f"{needed - missed:,}", plain(percent(value).rjust(7) if needed else "", style)

    rows: tuple[tuple[str, str, str, Content], ...] = (
        ("tokens", short(before.tokens), short(after.tokens), share(after.tokens, before.tokens)),
        ("peak", short(before.peak), short(after.peak), share(after.peak, before.peak)),
        ("prompt cost", dollars(before, before.cost), dollars(after, after.cost), share(after.cost, before.cost)),
        (
            f" + {plural(after.rereads, 're-read')}",
            "",
            dollars(after, after.whole_cost),
            share(after.whole_cost, before.cost),
        ),
        ("names seen", *seen(after.needed, len(after.missed), WANTED_EVIDENCE)),
        ("quotes seen", *seen(after.quotes_needed, len(after.missed_quotes), WANTED_QUOTES)),
    )
    lines = [plain(f"{'':12}{'recorded':>8}{'what-if':>9}", f"bold {MUTED}")]
    lines += [
        plain(name, MUTED) + plain(old.rjust(20 - len(name))) + plain(f"{new:>9}", "bold") + end
        for name, old, new, end in rows
    ]
    return Content("\n").join(lines)
