"""Findings about tool results: large ones, repeated ones and repeated errors."""

from __future__ import annotations

from collections.abc import Hashable, Iterator

from recall_tui.analysis.findings.finding import Finding
from recall_tui.analysis.findings.ledger import Ledger
from recall_tui.analysis.findings.subjects import request_of, subject
from recall_tui.records import Flag, Kind, LogTurn
from recall_tui.text import one_line, plural

LARGE_TOKENS = 2_000
LARGE_CALLS = 5
LARGE_SHARE = 0.01  # Of all the session's prompt tokens.
LARGE_MOST = 5
REPEAT_TOKENS = 300
FAILURES = 3
FAILURE_GAP = 10  # The most model calls between two failures of one streak.


def large_results(ledger: Ledger) -> Iterator[Finding]:
    sent = max(sum(ledger.snapshot.sizes), 1)
    large = [turn for turn in _results(ledger) if turn.tokens >= LARGE_TOKENS and ledger.calls(turn) >= LARGE_CALLS]
    for turn in sorted(large, key=lambda turn: -turn.tokens * ledger.calls(turn))[:LARGE_MOST]:
        tokens, cost = ledger.value([turn])
        if tokens >= LARGE_SHARE * sent:
            yield Finding(
                "large_result",
                f"{subject(ledger, turn)} carried through {ledger.calls(turn):,} calls",
                f"Its {turn.tokens:,} tokens were sent with each of those calls: "
                f"{tokens / sent:.0%} of all the session's prompt tokens.",
                "Ask for less (a line range, a filter, the tail), or offload the result and query it.",
                tokens,
                cost,
                turn.seq,
            )


def repeated_results(ledger: Ledger) -> Iterator[Finding]:
    """Results equal to an earlier one that was still in the prompt, or that a compaction had dropped."""
    calls = ledger.snapshot.calls
    latest: dict[Hashable, LogTurn] = {}
    reread: dict[Hashable, list[LogTurn]] = {}
    refetched: dict[Hashable, list[LogTurn]] = {}
    for turn in _results(ledger):
        if turn.tokens < REPEAT_TOKENS or turn.flags & Flag.ERROR or not (spans := ledger.spans(turn)):
            continue
        content = _content(turn)
        if earlier := latest.get(content):
            entered = spans[0].start
            if ledger.carries(entered, earlier):
                reread.setdefault(content, [earlier]).append(turn)
            elif 0 < (left := ledger.spans(earlier)[-1].stop) <= entered and ledger.compaction_between(
                calls[left - 1], calls[left]
            ):
                refetched.setdefault(content, [earlier]).append(turn)
        latest[content] = turn
    for first, *copies in reread.values():
        yield Finding(
            "reread",
            f"{subject(ledger, copies[0])} repeated{_times(copies)} while in context",
            f"The same {first.tokens:,} tokens as turn {first.seq} came back in {_turns(copies)}, "
            "while the prompt still held a copy.",
            "Tell the agent to use what it has already read, or have the tool answer that nothing changed.",
            *ledger.value(copies),
            copies[0].seq,
        )
    for first, *copies in refetched.values():
        yield Finding(
            "refetched",
            f"{subject(ledger, copies[0])} fetched again{_times(copies)} after compaction",
            f"A compaction dropped turn {first.seq}, and the same {first.tokens:,} tokens "
            f"came back in {_turns(copies)}.",
            "Say what a compaction must keep, or offload the result so that the part needed can be queried.",
            *ledger.value(copies),
            copies[0].seq,
        )


def repeated_failures(ledger: Ledger) -> Iterator[Finding]:
    """The same call failing in the same way. A test that fails differently each time is progress."""
    streaks: list[list[tuple[LogTurn, LogTurn]]] = []
    running: dict[Hashable, list[tuple[LogTurn, LogTurn]]] = {}
    for result in _results(ledger):
        if (request := request_of(ledger, result)) is None:
            continue
        key = (request.name, _content(request))
        streak = running.pop(key, None)
        if not result.flags & Flag.ERROR:
            continue
        if not streak or request.call - streak[-1][0].call > FAILURE_GAP or _content(streak[-1][1]) != _content(result):
            streaks.append(streak := [])
        streak.append((request, result))
        running[key] = streak
    for streak in streaks:
        if len(streak) >= FAILURES:
            errors = [result for _, result in streak]
            yield Finding(
                "repeated_failure",
                f"{subject(ledger, errors[0])} failed {len(errors):,} times the same way",
                f"The same arguments got the same error in {_turns(errors)}: {one_line(errors[0].head, 160)}",
                "Fix the cause, or put the call that works in the agent's instructions.",
                *ledger.value(turn for retry in streak[1:] for turn in retry),
                errors[0].seq,
            )


def _results(ledger: Ledger) -> Iterator[LogTurn]:
    """Without images and the like, whose text is only a stand-in."""
    ignored = Flag.ECHO | Flag.BINARY | Flag.OUTSIDE
    return (turn for turn in ledger.snapshot.turns if turn.kind == Kind.TOOL_RESULT and not turn.flags & ignored)


def _content(turn: LogTurn) -> Hashable:
    return turn.head if turn.blob is None else turn.blob


def _times(copies: list[LogTurn]) -> str:
    return f" {plural(len(copies), 'time')}" if len(copies) > 1 else ""


def _turns(turns: list[LogTurn]) -> str:
    listed = ", ".join(str(turn.seq) for turn in turns[:6]) + (", …" if len(turns) > 6 else "")
    return f"turn{'s' if len(turns) > 1 else ''} {listed}"
