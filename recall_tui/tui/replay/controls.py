"""The row of policy controls."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from textual.content import Content
from textual.style import Style
from textual.widget import Widget

from recall_tui.tui.look import MUTED, plain, short, spaced
from recall_tui.window import Policy
from recall_tui.window.policy import LEVELS, STRATEGIES

AS_RECORDED = "recorded"
KEYS = {"strategy": "g", "budget": "b", "threshold": "t", "level": "l"}

_STRATEGY_NAMES = {"recall": "recall (ours)", "offload": "offload only", "mask": "mask old", AS_RECORDED: "as recorded"}
_STEPS: dict[str, Sequence[Any]] = {
    "strategy": (*STRATEGIES, AS_RECORDED),
    "budget": (1_000_000, 200_000, 128_000, 96_000, 64_000, 48_000, 32_000, 24_000, 16_000, 8_000, 4_000, 2_000),
    "threshold": (25_600, 12_800, 6_400, 4_800, 3_200, 1_600, 800, 400),
    "level": LEVELS,
}


class Controls(Widget):
    DEFAULT_CSS = (
        "Controls { height: 1; padding: 0 1; text-wrap: nowrap; link-style: none; link-background-hover: $panel; }"
    )
    ALLOW_SELECT = False

    def __init__(self, policy: Policy) -> None:
        super().__init__()
        self.policy = policy
        self.as_recorded = False

    def step(self, name: str, by: int) -> None:
        value = self._next(name, by)
        self.as_recorded = value == AS_RECORDED
        if not self.as_recorded:
            self.policy = replace(self.policy, **{name: value})
        self.refresh()

    def neighbours(self) -> list[Policy]:
        """Return the policies that one more key would give."""
        steps = [(name, self._next(name, by)) for by in (1, -1) for name in ("threshold", "budget", "level")]
        return [replace(self.policy, **{name: value}) for name, value in steps]

    def _next(self, name: str, by: int) -> Any:
        """Step a setting. A value that is not among the steps goes to the nearest step first."""
        steps, value = _STEPS[name], self._value(name)
        if value in steps:
            return steps[(steps.index(value) + by) % len(steps)]
        return min(steps, key=lambda step: abs(step - value))

    def render(self) -> Content:
        wide = self.size.width > 100

        def control(name: str) -> Content:
            value = self._value(name)
            shown = (
                ("off" if value < 0 else short(value)) if isinstance(value, int) else _STRATEGY_NAMES.get(value, value)
            )
            label = spaced(plain(KEYS[name], "bold $text-accent"), plain(name, MUTED), gap=" ")
            button = plain(f" {shown} " if wide else shown, "bold on $panel")
            return spaced(label, button.stylize(Style.from_meta({"@click": f"screen.adjust({name!r}, 1)"})), gap=" ")

        marks = (("pinned", self.policy.pins), ("dropped", self.policy.drops))
        counts = (plain(f"{len(turns)} {name}", "$text-warning") for name, turns in marks if turns)
        return spaced(*map(control, KEYS), *counts, gap="   " if wide else "  ")

    def _value(self, name: str) -> Any:
        return AS_RECORDED if name == "strategy" and self.as_recorded else getattr(self.policy, name)
