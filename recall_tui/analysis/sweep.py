"""Many policies on some sessions, and the one to recommend."""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from recall_tui.analysis.replay import Outcome, Replay, ratio
from recall_tui.window import Policy

WANTED_EVIDENCE = 0.98

_THRESHOLDS = (1_600, 3_200, 6_400, 12_800)
POLICIES = (
    *(Policy(budget, threshold) for budget in (64_000, 32_000, 16_000) for threshold in _THRESHOLDS),
    *(Policy(64_000, threshold, level) for level in ("compact", "pointer") for threshold in _THRESHOLDS[::2]),
    *(Policy(200_000, threshold, strategy="offload") for threshold in _THRESHOLDS),
    Policy(200_000, strategy="mask"),
)


@dataclass(frozen=True)
class Trial:
    policy: Policy
    tokens: float  # This and `cost` are shares of what was recorded.
    cost: float  # With the fetches that the missing evidence would take.
    evidence: float
    peak: int

    def as_json(self) -> dict[str, Any]:
        figures = {"tokens_ratio": self.tokens, "cost_ratio": self.cost, "evidence": self.evidence}
        return {"policy": self.policy.settings(), **figures, "peak_tokens": self.peak}


def sweep(replays: Sequence[Replay], cancel: threading.Event | None = None) -> Iterator[Trial]:
    recorded = sum((replay.recorded for replay in replays), Outcome())
    for policy in POLICIES:
        outcome = sum((replay.run(policy, cancel) for replay in replays), Outcome())
        if cancel and cancel.is_set():
            return
        cost = ratio(outcome.cost + outcome.fetch_cost, recorded.cost)
        yield Trial(policy, ratio(outcome.tokens, recorded.tokens), cost, outcome.evidence, outcome.peak)


def recommend(trials: Sequence[Trial]) -> Trial:
    """The cheapest that keeps enough evidence in view, or else the one that keeps most. Ties go to the gentler."""
    return min(
        trials,
        key=lambda t: (-min(t.evidence, WANTED_EVIDENCE), round(t.cost, 2), -t.policy.threshold, -t.policy.budget),
    )
