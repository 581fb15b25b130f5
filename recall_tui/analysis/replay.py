"""A session under another policy: what it would have cost, and what the model would not have seen."""

from __future__ import annotations

import threading
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from recall_tui.analysis.changes import same
from recall_tui.analysis.evidence import Need, needs_by_call, unseen
from recall_tui.analysis.inspection import Inspection
from recall_tui.pricing import Rates
from recall_tui.records import Call, Kind, Session, Usage
from recall_tui.session.core import Core
from recall_tui.session.recorded import recorded_window
from recall_tui.window import Block, Policy, Window, build_window

CAVEAT = "This measures cost and visibility, not whether the task would have succeeded."

# Whether another agent sent these, and in what form, is not in its log. Every policy is charged for them alike.
_FIXED_KINDS = frozenset({Kind.REASONING, Kind.ATTACHMENT, Kind.SYSTEM_PROMPT, Kind.TOOL_SCHEMAS})
# For a model without a price, ratios use the usual shape of cache prices.
_USUAL_RATES = Rates(*(((-1, rate),) for rate in (1.0, 5.0, 0.1, 1.25, 1.25)))
_FETCHED_TOKENS = 400
_FETCH_CALL_TOKENS = 50


@dataclass(frozen=True, slots=True)
class CallOutcome:
    tokens: int  # The whole prompt, with what was not logged.
    window: int  # The part that the budget covers.
    cached: int
    cost: float
    broke_cache: bool  # It changed something that the previous call had sent.
    missed: Sequence[Need] = ()
    fetch_cost: float = 0


@dataclass(frozen=True)
class Outcome:
    calls: list[CallOutcome] = field(default_factory=list)
    needed: int = 0
    priced: bool = True  # If not, costs are good only for ratios.

    def __add__(self, other: Outcome) -> Outcome:
        return Outcome(self.calls + other.calls, self.needed + other.needed, self.priced and other.priced)

    @property
    def tokens(self) -> int:
        return sum(call.tokens for call in self.calls)

    @property
    def peak(self) -> int:
        return max((call.tokens for call in self.calls), default=0)

    @property
    def cost(self) -> float:
        return sum(call.cost for call in self.calls)

    @property
    def fetch_cost(self) -> float:
        return sum(call.fetch_cost for call in self.calls)

    @property
    def missed(self) -> list[Need]:
        return [need for call in self.calls for need in call.missed]

    @property
    def evidence(self) -> float:
        return 1 - len(self.missed) / self.needed if self.needed else 1

    def as_json(self) -> dict[str, Any]:
        return {
            "prompt_tokens": self.tokens,
            "peak_tokens": self.peak,
            "peak_window_tokens": max((call.window for call in self.calls), default=0),
            "cost": self.cost if self.priced else None,
            "cache_breaks": [number for number, call in enumerate(self.calls, 1) if call.broke_cache],
            "evidence": self.evidence,
            "needed": self.needed,
            "missed": [{"name": need.name, "call": need.call, "ref": need.origin.ref} for need in self.missed],
            "fetch_cost": self.fetch_cost if self.priced else None,
            "tokens_by_call": [call.tokens for call in self.calls],
        }


def ratio(part: float, whole: float) -> float:
    return part / whole if whole else 1


def message_blocks(window: Window) -> list[Block]:
    """The window less system prompt, tool schemas, reasoning and attachments."""
    return [
        block
        for block in window.blocks
        if (block.turn.kind not in _FIXED_KINDS if block.turn else block.kind not in ("system", "tools", "title"))
    ]


class Replay:
    """A session to try policies on, from one thread at a time. A policy of None means as it was recorded."""

    def __init__(self, core: Core, session: Session) -> None:
        self.core = core
        inspection = Inspection(core, session)
        self.snapshot = inspection.refresh()
        self.log = inspection.log
        self._histories = [self.log.before(call) for call in self.snapshot.calls]

    def window(self, call: Call, policy: Policy | None) -> Window:
        return build_window(self._histories[call.number - 1], policy) if policy else recorded_window(self.log, call)

    @cached_property
    def recorded(self) -> Outcome:
        return self._outcome(self._windows(None), check=False)

    def run(self, policy: Policy | None, cancel: threading.Event | None = None) -> Outcome:
        """Play every call under a policy. If it is cancelled, the outcome is of the calls until then."""
        return self._outcome(self._windows(policy, cancel), check=True) if policy else self.recorded

    def _windows(self, policy: Policy | None, cancel: threading.Event | None = None) -> Iterator[Window]:
        for call in self.snapshot.calls:
            if cancel and cancel.is_set():
                return
            yield self.window(call, policy)

    @cached_property
    def _baseline(self) -> list[tuple[int, list[Need]]]:
        """For each call: the tokens that no policy can touch, and the needs that its real window met."""
        needs, found = needs_by_call(self.log, self.snapshot), []
        for call, size, window in zip(self.snapshot.calls, self.snapshot.sizes, self._windows(None), strict=True):
            blocks = message_blocks(window)
            wanted = needs.get(call.number, [])
            # An imported window holds each need's origin whole, unless a microcompaction cleared it.
            doubtful = wanted if call.manifest.shortens else []
            absent = {need.name for need in unseen(doubtful, blocks)}
            fixed = max(size - sum(block.body_tokens for block in blocks), 0)
            found.append((fixed, [need for need in wanted if need.name not in absent]))
        return found

    def _outcome(self, windows: Iterable[Window], *, check: bool) -> Outcome:
        calls, priced = [], True
        previous: list[Block] | None = None
        fetched: set[str] = set()
        for call, (fixed, needs), window in zip(self.snapshot.calls, self._baseline, windows, strict=False):
            blocks = message_blocks(window)
            shared = _shared_prefix(previous or [], blocks)
            tokens = fixed + sum([block.body_tokens for block in blocks])
            cached = 0 if previous is None else tokens - sum([block.body_tokens for block in blocks[shared:]])
            if call.usage and call.usage.cache_read < fixed / 2:  # The real cache was cold, so any would have been.
                cached = min(cached, call.usage.cache_read)
            rates = self.core.catalog.rates_of(call)
            priced = priced and rates is not None
            rates = rates or _USUAL_RATES
            missed = unseen(needs, blocks) if check else []
            refs = {need.origin.ref for need in missed if need.name not in fetched}
            fetched.update(need.name for need in missed)
            # One more call, to search each output that holds a missing name.
            fetch = _prompt(call, tokens + _FETCHED_TOKENS * len(refs), tokens, _FETCH_CALL_TOKENS * len(refs))
            cost, broke = rates.cost(_prompt(call, tokens, cached)), shared < len(previous or ())
            calls.append(
                CallOutcome(tokens, window.tokens, cached, cost, broke, missed, rates.cost(fetch) if refs else 0)
            )
            previous = blocks
        return Outcome(calls, sum(len(needs) for _, needs in self._baseline[: len(calls)]), priced)


def _shared_prefix(previous: Sequence[Block], blocks: Sequence[Block]) -> int:
    for index, (old, new) in enumerate(zip(previous, blocks, strict=False)):
        if old is not new and not same(old, new):
            return index
    return min(len(previous), len(blocks))


def _prompt(call: Call, tokens: int, cached: int, output: int = 0) -> Usage:
    """Make the usage of a prompt whose uncached part is written to the cache for as long as the real call asked."""
    rest = tokens - cached
    return Usage(0, cached, rest, output, rest if call.usage and call.usage.cache_write_1h else 0)
