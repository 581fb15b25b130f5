"""What a model charges and how much it can read. Unknown is None, never zero."""

from __future__ import annotations

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from typing import Any

from recall_tui.records import Call, Usage

Tiers = tuple[tuple[int, float], ...]
"""Dollars per million tokens, each for prompts longer than its start, longest first."""


@dataclass(frozen=True)
class Rates:
    input: Tiers
    output: Tiers
    cache_read: Tiers
    cache_write: Tiers
    cache_write_1h: Tiers

    def cost(self, usage: Usage) -> float:
        prompt = usage.prompt
        charges = (
            (usage.input, self.input),
            (usage.output, self.output),
            (usage.cache_read, self.cache_read),
            (usage.cache_write - usage.cache_write_1h, self.cache_write),
            (usage.cache_write_1h, self.cache_write_1h),
        )
        return sum(n * next(rate for start, rate in tiers if prompt > start) for n, tiers in charges if n) / 1e6


class Catalog:
    """The genai-prices data that ships with that package, under the user's own `[models]` settings."""

    def __init__(self, configured: Mapping[str, Mapping[str, float]]) -> None:
        self._configured = configured

    def rates(self, model: str) -> Rates | None:
        own = self._settings(model)
        if "input" not in own:
            return _listed(_bare(model))[0]
        written = own.get("cache_write", own["input"])
        prices = (own["input"], own.get("output", own["input"]), own.get("cache_read", own["input"]), written, written)
        return Rates(*(((-1, float(price)),) for price in prices))

    def window(self, model: str) -> int | None:
        return int(self._settings(model).get("window", 0)) or _listed(_bare(model))[1]

    def cost(self, call: Call) -> float | None:
        rates = self.rates(call.model) if call.usage else None
        return rates.cost(call.usage) if rates and call.usage else None

    def total(self, calls: Iterable[Call]) -> float | None:
        """The cost of the calls that report usage; None if there are none, or if any of them has no price."""
        return known_total([self.cost(call) for call in calls if call.usage])

    def _settings(self, model: str) -> Mapping[str, float]:
        return self._configured.get(model) or self._configured.get(_bare(model), {})


def known_total(costs: Sequence[float | None]) -> float | None:
    """None if there are none, or if any is unknown."""
    return sum(filter(None, costs)) if costs and None not in costs else None


def _bare(model: str) -> str:
    provider, _, name = model.partition(":")
    return name if provider in ("openai", "anthropic", "gemini", "google") else model


@cache
def _listed(model: str) -> tuple[Rates | None, int | None]:
    if not model:
        return None, None
    import genai_prices

    try:
        found = genai_prices.calc_price(genai_prices.Usage(input_tokens=1), model.rpartition("/")[2])
    except LookupError:
        return None, None
    price = found.model_price
    if price.input_mtok is None:
        return None, found.model.context_window
    plain = _tiers(price.input_mtok)
    written = _tiers(price.cache_write_mtok) or plain
    read = _tiers(price.cache_read_mtok) or plain
    rates = Rates(
        plain, _tiers(price.output_mtok) or plain, read, written, _tiers(price.cache_write_1h_mtok) or written
    )
    return rates, found.model.context_window


def _tiers(price: Any) -> Tiers:
    if price is None:
        return ()
    higher = [(tier.start, float(tier.price)) for tier in reversed(getattr(price, "tiers", ()))]
    return (*higher, (-1, float(getattr(price, "base", price))))
