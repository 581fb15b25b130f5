from __future__ import annotations

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Finding:
    kind: str
    title: str  # One line, with the point first.
    detail: str
    remedy: str
    tokens: int  # Summed over the calls that were sent them.
    cost: float | None  # Dollars; None where a model has no price.
    turn: int  # The seq to jump to.
