"""Reading a report's filters as people write them."""

from __future__ import annotations

import os
from contextlib import suppress
from datetime import date, datetime

from recall_tui.errors import RecallError
from recall_tui.records.summary import Filter
from recall_tui.session.removal import age_of


def filter_of(since: str | date | None, until: str | date | None, project: str = "", agent: str = "") -> Filter:
    """Make a filter from dates, or from ages such as "30d", which stand for the whole day that long ago."""
    first, last = _day(since), _day(until)
    if first and last and first > last:
        raise RecallError(f"The period starts on {first}, after its end on {last}.")
    folder = os.path.abspath(os.path.expanduser(project)) if project.startswith(("./", "../", "~")) else project
    return Filter(first, last, os.path.abspath(folder) if folder in (".", "..") else folder, agent.replace("-", "_"))


def _day(given: str | date | None) -> date | None:
    if isinstance(given, datetime):
        return given.astimezone().date()
    if isinstance(given, date) or not given:
        return given or None
    with suppress(ValueError):
        return date.fromisoformat(str(given))
    with suppress(RecallError):
        return (datetime.now() - age_of(str(given))).date()
    raise RecallError(f"{given!r} is neither an age nor a date. Write one like 30d, 8w or 2026-03-01.")
