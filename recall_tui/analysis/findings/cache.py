"""Calls that paid again for a prompt that had been cached, and the likely reason."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime
from typing import NamedTuple

from recall_tui.analysis.findings.finding import Case, Detected, worth
from recall_tui.analysis.findings.ledger import Ledger, Paid
from recall_tui.records import Call
from recall_tui.wire import anthropic

MISSED_TOKENS = 5_000
MISSED_SHARE = 0.2  # Of what could have been read from the cache.
SHORT_TTL, LONG_TTL = anthropic.CACHE.minutes, anthropic.CACHE.long_minutes  # Taken for every provider.

CAUSES = {  # How a title ends, and the remedy.
    "idle": ("after idle time", "Compact or start afresh before a long break, or use a longer cache lifetime."),
    "model": ("on a change of model", "Each model has its own cache. Switch early, or give the task to a subagent."),
    "compaction": ("at a microcompaction", "Compact rarely and in large steps: each rewrites what follows the change."),
    "rewind": ("when earlier turns changed", "Rewind or edit near the end: all after the change is paid for again."),
    "prefix": (
        "with no cause in the log",
        "Keep the system prompt, tools and settings fixed in a session. The provider may also have evicted it.",
    ),
}


class _Break(NamedTuple):
    tokens: int
    cost: float | None
    call: Call
    why: str


def cache_breaks(ledger: Ledger) -> Iterator[Detected]:
    """One finding for each cause, which leads to its worst break."""
    by_cause: defaultdict[str, list[_Break]] = defaultdict(list)
    for cause, found in _breaks(ledger):
        by_cause[cause].append(found)
    for cause, breaks in by_cause.items():
        ending, remedy = CAUSES[cause]
        worst = max(breaks, key=lambda each: each.tokens)
        cases = tuple(_case(ledger, each) for each in breaks)
        others = [str(each.call.number) for each in breaks if each is not worst]
        also = f" Also at call {', '.join(others[:8])}{', …' if len(others) > 8 else '.'}" if others else ""
        yield Detected(
            "cache_break",
            f"Cache broke {f'{len(breaks):,} times' if others else f'at call {worst.call.number}'} {ending}",
            f"Call {worst.call.number} paid again for {worst.tokens:,} tokens. Likely cause: {worst.why}.{also}",
            remedy,
            *worth(cases),
            _case(ledger, worst).turn,
            cases,
            cause,
        )


def _case(ledger: Ledger, found: _Break) -> Case:
    turn, day = ledger.snapshot.turn_at(found.call), ledger.days[found.call.number - 1]
    paid = Paid(day, found.tokens, found.tokens if found.cost is None else 0, found.cost or 0.0)
    return Case(turn.seq if turn else 1, [paid])


def _breaks(ledger: Ledger) -> Iterator[tuple[str, _Break]]:
    previous: Call | None = None
    caching, ttl, dropped = False, SHORT_TTL, 0
    for index, call in enumerate(ledger.snapshot.calls):
        dropped += sum(ledger.size(ledger.snapshot.turns[seq - 1]) for seq in ledger.snapshot.lifetimes.dropped(index))
        if not (usage := call.usage) or not usage.prompt:
            continue
        if (
            previous
            and previous.usage
            and caching
            and call.paid
            and not call.copied
            and not _summarised(ledger, previous, call)
        ):
            cause, why = _cause(ledger, previous, call, ttl, dropped)
            # What left the prompt could not have been read, and what took its place is new.
            reusable = min(previous.usage.prompt - dropped, usage.prompt)
            missed = reusable - usage.cache_read
            if missed >= max(MISSED_TOKENS, MISSED_SHARE * reusable):
                prices = ledger.prices[index]
                yield cause, _Break(missed, missed * (prices.fresh - prices.cached) if prices else None, call, why)
        if usage.cache_write:
            ttl = LONG_TTL if usage.cache_write_1h else SHORT_TTL
        caching = bool(usage.cache_read or usage.cache_write)
        previous, dropped = call, 0


def _summarised(ledger: Ledger, previous: Call, call: Call) -> bool:
    """Whether a full compaction made the prompt new, so that what misses the cache is not being paid for again."""
    compaction = ledger.compaction_between(previous, call)
    return compaction is not None and not compaction.micro


def _cause(ledger: Ledger, previous: Call, call: Call, ttl: int, dropped: int) -> tuple[str, str]:
    if previous.model and call.model and previous.model != call.model:
        return "model", f"the model changed from {previous.model} to {call.model}"
    if (idle := _minutes(previous.at, call.at)) > ttl:
        spell = f"{idle:.0f} minutes" if idle < 120 else f"{idle / 60:,.0f} hours"
        return "idle", f"{spell} had passed since the previous call, and the cache is sure to last only {ttl} minutes"
    if ledger.compaction_between(previous, call):
        return "compaction", "a microcompaction cleared old results, so all after them was written again"
    if dropped:
        return "rewind", f"{dropped:,} tokens of earlier turns were rewound or shortened"
    return "prefix", "something ahead of the turns changed, such as the system prompt or the tools"


def _minutes(start: str, end: str) -> float:
    try:
        return (datetime.fromisoformat(end) - datetime.fromisoformat(start)).total_seconds() / 60
    except (ValueError, TypeError):  # Not every log has times.
        return 0
