"""From tokens to dollars, at one set of prices."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from recall_tui.records import Usage

Tiers = tuple[tuple[int, float], ...]
"""Dollars per million tokens, each for prompts longer than its start, longest first."""


class Charges(NamedTuple):
    """Dollars, by the kind of token that they paid for."""

    input: float = 0
    cache_read: float = 0
    cache_write: float = 0
    output: float = 0

    @property
    def total(self) -> float:
        return sum(self)

    def plus(self, other: Charges) -> Charges:
        return Charges(*(ours + theirs for ours, theirs in zip(self, other, strict=True)))


@dataclass(frozen=True)
class Rates:
    input: Tiers
    output: Tiers
    cache_read: Tiers
    cache_write: Tiers
    cache_write_1h: Tiers

    @classmethod
    def flat(cls, input: float, output: float, cache_read: float, cache_write: float) -> Rates:
        return cls(*(((-1, float(price)),) for price in (input, output, cache_read, cache_write, cache_write)))

    def charges(self, usage: Usage) -> Charges:
        """Price one pass, without the usage's `others`."""
        prompt = usage.prompt
        written = (usage.cache_write - usage.cache_write_1h) * _rate(self.cache_write, prompt)
        if usage.cache_write_1h:
            written += usage.cache_write_1h * _rate(self.cache_write_1h, prompt)
        return Charges(
            usage.input * _rate(self.input, prompt) / 1e6,
            usage.cache_read * _rate(self.cache_read, prompt) / 1e6,
            written / 1e6,
            usage.output * _rate(self.output, prompt) / 1e6,
        )

    def cost(self, usage: Usage) -> float:
        return self.charges(usage).total


def _rate(tiers: Tiers, prompt: int) -> float:
    for start, rate in tiers:
        if prompt > start:
            return rate
    return tiers[-1][1]
