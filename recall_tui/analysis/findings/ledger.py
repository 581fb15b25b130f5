"""Which calls carried each turn whole, and what they paid for it."""

from __future__ import annotations

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from itertools import accumulate
from typing import NamedTuple

from recall_tui.analysis.inspection import Snapshot
from recall_tui.pricing import Catalog, Tiers
from recall_tui.records import Call, LogTurn, Record
from recall_tui.session.log import SessionLog
from recall_tui.session.recorded import recorded_window
from recall_tui.window import Form


class Prices(NamedTuple):
    """Dollars for one prompt token of one call."""

    fresh: float  # Not read from the cache: plain input and cache writes, in the call's own mix.
    cached: float


class Ledger:
    """Calls are named here by their index in the snapshot, which is their number less one."""

    def __init__(self, log: SessionLog, snapshot: Snapshot, catalog: Catalog) -> None:
        self.log, self.snapshot = log, snapshot
        self.prices = [_prices(catalog, call) for call in snapshot.calls]
        self._toggles: defaultdict[int, list[int]] = defaultdict(list)  # By seq: where it entered, left, entered…
        self.dropped: list[int] = []  # By call: the tokens of the turns that left since the previous one.
        self._trace()
        self._kept = [0.0, *accumulate(self._keeping_prices())]
        reported = any(call.usage for call in snapshot.calls)
        unpriced = (
            not prices and (bool(call.usage) or not reported)
            for call, prices in zip(snapshot.calls, self.prices, strict=True)
        )
        self._unpriced = [0, *accumulate(map(int, unpriced))]

    def spans(self, turn: LogTurn) -> list[range]:
        edges = [*self._toggles.get(turn.seq, ()), len(self.snapshot.calls)]
        return [range(edges[i], edges[i + 1]) for i in range(0, len(edges) - 1, 2)]

    def carries(self, call: int, turn: LogTurn) -> bool:
        return bisect_right(self._toggles.get(turn.seq, ()), call) % 2 == 1

    def calls(self, turn: LogTurn) -> int:
        return sum(map(len, self.spans(turn)))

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

    def compaction_between(self, earlier: Call, later: Call) -> Record | None:
        compactions = self.snapshot.compactions
        index = bisect_right(compactions, earlier.pos, key=lambda record: record.pos)
        return compactions[index] if index < len(compactions) and compactions[index].pos < later.pos else None

    def _trace(self) -> None:
        """Compares the edges of runs of turns, so that a call takes time for its changes and not its length."""
        turns, before = self.snapshot.turns, set[int]()
        for index, call in enumerate(self.snapshot.calls):
            edges = set[int]()
            for first, last in self._runs(call):
                edges ^= {first, last + 1}
            changed, dropped = sorted(edges ^ before), 0
            for start, stop in zip(changed[::2], changed[1::2], strict=True):
                for turn in turns[start - 1 : stop - 1]:
                    toggles = self._toggles[turn.seq]
                    dropped += turn.tokens * (len(toggles) % 2)
                    toggles.append(index)
            self.dropped.append(dropped)
            before = edges

    def _runs(self, call: Call) -> list[tuple[int, int]]:
        """A turn is in the call if an odd number of these hold it."""
        if call.context is not None:
            return [*call.context, *((seq, seq) for seq in call.extra.get("cleared", ()))]
        if "tokens" not in call.extra:  # No window was kept with it.
            return []
        blocks = recorded_window(self.log, call).blocks
        return [(block.turn.seq, block.turn.seq) for block in blocks if block.turn and block.form is Form.INLINE]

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
    rates = catalog.rates(call.model) if usage else None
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
