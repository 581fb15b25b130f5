"""Each model's listed prices over time, kept in a file so that later runs need not load the whole price list."""

from __future__ import annotations

import json
import os
import tempfile
from bisect import bisect_right
from contextlib import suppress
from functools import cached_property
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from recall_tui.pricing.rates import Rates
from recall_tui.text import timestamp


class Schedule:
    def __init__(self, listed: dict[str, Any]) -> None:
        self.window: int | None = listed["window"]
        self._days, self._hours = listed["days"], listed["hours"]
        self._rates = [
            [Rates(*(tuple(map(tuple, tiers)) for tiers in rates)) if rates else None for rates in day]
            for day in listed["rates"]
        ]

    def rates(self, at: str) -> Rates | None:
        """Return those in force at a UTC timestamp, or now."""
        if not self._rates:
            return None
        at = at or timestamp()
        return self._rates[bisect_right(self._days, at, 1) - 1][bisect_right(self._hours, at[11:], 1) - 1]


class Schedules:
    def __init__(self, file: Path | None) -> None:
        self._file = file
        self._known: dict[tuple[str, str], Schedule] = {}

    def get(self, model: str, tier: str = "") -> Schedule:
        if (model, tier) not in self._known:
            name = f"{tier} {model}"
            if name not in self._saved:
                from recall_tui.pricing.listed import look_up

                self._saved[name] = look_up(model, tier)
                self._save()
            self._known[model, tier] = Schedule(self._saved[name])
        return self._known[model, tier]

    @cached_property
    def edition(self) -> str:
        """Tell one installation of the price list, and of the code that reads it, from another."""
        spec = find_spec("genai_prices")
        files = (spec and spec.origin, Path(__file__).with_name("listed.py"))
        return " ".join(str(os.stat(file).st_mtime_ns) for file in files if file)

    @cached_property
    def _saved(self) -> dict[str, Any]:
        with suppress(OSError, ValueError, LookupError, TypeError):
            if self._file:
                return dict(json.loads(self._file.read_bytes())[self.edition])
        return {}

    def _save(self) -> None:
        if self._file is None:
            return
        with suppress(OSError):  # A store that is read-only or full only starts more slowly.
            handle, draft = tempfile.mkstemp(dir=self._file.parent, prefix=".prices-")
            try:
                with open(handle, "w", encoding="ascii") as file:
                    file.write(json.dumps({self.edition: self._saved.copy()}))
                os.replace(draft, self._file)
            finally:
                Path(draft).unlink(missing_ok=True)
