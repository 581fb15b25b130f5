"""Which calls carried each turn whole, and what they paid for it."""

from __future__ import annotations

from bisect import bisect_right
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

from recall_tui.analysis.inspection import Snapshot
from recall_tui.pricing import Catalog, Tiers
from recall_tui.records import Call, Compaction, LogTurn


class Prices(NamedTuple):
    """Dollars for one prompt token of one call."""

    fresh: float  # Not read from the cache: plain input and cache writes, in the call's own mix.
    cached: float


class Ledger:
    """The prices of a session's calls, which are named here by index: their number less one."""

    def __init__(self, snapshot: Snapshot, catalog: Catalog) -> None:
        self.snapshot = snapshot
        self.prices = [_prices(catalog, call) for call in snapshot.calls]
        self._kept = [0.0, *accumulate(self._keeping_prices())]
        reported = any(call.usage for call in snapshot.calls)
        unpriced = (
            not prices and (bool(call.usage) or not reported)
            for call, prices in zip(snapshot.calls, self.prices, strict=True)
        )
        self._unpriced = [0, *accumulate(map(int, unpriced))]

    def spans(self, turn: LogTurn) -> list[range]:
        return self.snapshot.lifetimes.spans(turn.seq)

    def carries(self, call: int, turn: LogTurn) -> bool:
        return any(call in span for span in self.spans(turn))

    def calls(self, turn: LogTurn) -> int:
        return self.snapshot.lifetimes.carried_whole(turn.seq)

    def value(self, turns: Iterable[LogTurn]) -> tuple[int, float | None]:
        """The tokens and dollars that these turns took of all the prompts that carried them."""
        tokens, cost, priced = 0, 0.0, True
        for turn in turns:
            for span in self.spans(turn):
                entry = self.prices[span.start]
                tokens += turn.tokens * len(span)
                cost += turn.tokens * (
                    (entry.fresh if entry else 0) + self._kept[span.stop] - self._kept[span.start + 1]
                )
                priced &= self._unpriced[span.stop] == self._unpriced[span.start]
        return tokens, cost if priced and tokens else None

    def compaction_between(self, earlier: Call, later: Call) -> Compaction | None:
        compactions = self.snapshot.compactions
        index = bisect_right(compactions, earlier.pos, key=lambda record: record.pos)
        return compactions[index].record if index < len(compactions) and compactions[index].pos < later.pos else None

    def _keeping_prices(self) -> Iterable[float]:
        """What each call paid for a token that the previous one also had."""
        previous = 0
        for call, prices in zip(self.snapshot.calls, self.prices, strict=True):
            if call.usage and prices:
                hit = min(call.usage.cache_read / max(min(previous, call.usage.prompt), 1), 1)
                yield hit * prices.cached + (1 - hit) * prices.fresh
                previous = call.usage.prompt
            else:
                yield 0


def _prices(catalog: Catalog, call: Call) -> Prices | None:
    usage = call.usage
    rates = catalog.rates_of(call) if usage else None
    if not usage or not rates:
        return None

    def rate(tiers: Tiers) -> float:
        return next(price for start, price in tiers if usage.prompt > start) / 1e6

    uncached = usage.input + usage.cache_write
    paid = (
        usage.input * rate(rates.input)
        + (usage.cache_write - usage.cache_write_1h) * rate(rates.cache_write)
        + usage.cache_write_1h * rate(rates.cache_write_1h)
    )
    return Prices(paid / uncached if uncached else rate(rates.input), rate(rates.cache_read))
