"""What one call paid, pass by pass and for each token of its prompt."""

from __future__ import annotations

from typing import NamedTuple

from recall_tui.pricing import Catalog, Charges
from recall_tui.records import Call, Usage


class Pass(NamedTuple):
    model: str
    usage: Usage
    charges: Charges | None


class Prices(NamedTuple):
    """Dollars for one prompt token of one call."""

    fresh: float  # Not read from the cache: plain input and cache writes, in the call's own mix.
    cached: float


def passes_of(catalog: Catalog, call: Call) -> list[Pass]:
    """Split a call's charges among its passes. The first is the one that was sent the call's window."""
    if call.usage is None:
        return []
    whole = catalog.charges(call)
    passes = [(call.model, call.usage), *((model or call.model, usage) for model, usage in call.usage.others)]
    if whole is None or len(passes) == 1:
        return [Pass(model, usage, whole) for model, usage in passes]
    rates = [catalog.rates(model, call.at, usage.tier) for model, usage in passes]
    if all(rates):
        return [Pass(*each, rate.charges(each[1])) for each, rate in zip(passes, rates, strict=True) if rate]
    # The log gave one cost for them all, so each kind of token has one price.
    each_token = [cost / max(tokens, 1) for cost, tokens in zip(whole, call.usage.whole.counts, strict=False)]
    return [
        Pass(model, usage, Charges(*(price * tokens for price, tokens in zip(each_token, usage.counts, strict=False))))
        for model, usage in passes
    ]


def prices_of(catalog: Catalog, call: Call, main: Pass) -> Prices | None:
    _, usage, charges = main
    if charges is None:
        return None
    uncached = usage.input + usage.cache_write
    fresh = (charges.input + charges.cache_write) / uncached if uncached else 0.0
    if usage.cache_read:
        return Prices(fresh, charges.cache_read / usage.cache_read)
    rates = catalog.rates_of(call)  # What the cache would have charged is the measure of a break.
    return Prices(fresh, rates.cost(Usage(cache_read=uncached)) / uncached if rates and uncached else 0.0)
