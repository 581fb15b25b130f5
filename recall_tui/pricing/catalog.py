"""The price of a call."""

from __future__ import annotations

import zlib
from collections.abc import Mapping
from pathlib import Path

from recall_tui.pricing.rates import Charges, Rates
from recall_tui.pricing.schedules import Schedules
from recall_tui.records import CallDraft, Usage

_OWN_HOSTS = ("openai", "openai-chat", "openai-responses", "anthropic", "gemini", "google")


class Catalog:
    """The genai-prices data that ships with that package, under the user's own `[models]` settings."""

    def __init__(self, configured: Mapping[str, Mapping[str, float]], cache: Path | None = None) -> None:
        self._configured = configured
        self._schedules = Schedules(cache)

    @property
    def edition(self) -> str:
        """A value that changes whenever any price may have."""
        return f"{self._schedules.edition} {zlib.crc32(ascii(self._configured).encode())}"

    def rates(self, model: str, at: str = "", tier: str = "") -> Rates | None:
        """Return a model's rates at a time (by default now) and at a speed or service tier."""
        if self._configured and "input" in (own := self._settings(model)):
            return Rates.flat(
                *(own.get(name, own["input"]) for name in ("input", "output", "cache_read", "cache_write"))
            )
        return self._schedules.get(_bare(model), tier).rates(at) if model else None

    def rates_of(self, call: CallDraft) -> Rates | None:
        """Return the rates at which a call's own prompt and reply were charged."""
        return self.rates(call.model, call.at, call.usage.tier if call.usage else "")

    def window(self, model: str) -> int | None:
        own = int(self._settings(model).get("window", 0))
        return own or (self._schedules.get(_bare(model)).window if model else None)

    def charges(self, call: CallDraft) -> Charges | None:
        """Price every pass of a call, whichever session paid for it. Without a listed price, use the log's own cost."""
        if call.usage is None:
            return None
        rates = self.rates_of(call)
        found = rates.charges(call.usage) if rates else None
        for model, usage in call.usage.others:
            rates = self.rates(model or call.model, call.at, usage.tier)
            found = found.plus(rates.charges(usage)) if found and rates else None
        return found or (_apportioned(call.logged_cost, call.usage.whole) if call.logged_cost else None)

    def cost(self, call: CallDraft) -> float | None:
        charges = self.charges(call)
        return charges.total if charges else None

    def _settings(self, model: str) -> Mapping[str, float]:
        return self._configured.get(model) or self._configured.get(_bare(model), {})


def _bare(model: str) -> str:
    provider, _, name = model.partition(":")
    return name if provider in _OWN_HOSTS else model


def _apportioned(cost: float, usage: Usage) -> Charges:
    """Split a cost that was logged as one figure. The total is exact, and the parts are estimates."""
    written = Usage(cache_write=usage.cache_write, cache_write_1h=usage.cache_write_1h)
    parts = (Usage(input=usage.input), Usage(cache_read=usage.cache_read), written, Usage(output=usage.output))
    units = usage.units
    return Charges(*(cost * part.units / units for part in parts)) if units else Charges(input=cost)
