"""Reading what narrows a search. It is given apart from the words, so that no word is ever taken for a filter."""

from __future__ import annotations

import re
from datetime import date, datetime, time, timedelta

from recall_tui import checks
from recall_tui.analysis.report.filters import filter_of
from recall_tui.errors import RecallError
from recall_tui.records import Session
from recall_tui.session.search import SearchFilter
from recall_tui.store.search import TurnFilter
from recall_tui.text import timestamp

SYNTAX = "project:shop role:user tool:Bash since:7d until:2026-03-01"

_ROLES = ("user", "assistant", "tool", "system")
_NAMES = ("project", "role", "tool", "since", "until")
_TYPED = re.compile(r'(\w+):(?:"([^"]*)"?|(\S*))|\S+')


def search_filter(
    session: Session | None = None,
    *,
    project: str = "",
    role: str = "",
    tool: str = "",
    since: str = "",
    until: str = "",
) -> SearchFilter:
    """Check filters as a user gives them. Days are read as a report reads them."""
    within = filter_of(since, until, project)
    role = "assistant" if role.lower() == "agent" else role.lower()  # The app's word for it.
    period = _midnight(within.since), _midnight(within.until, 1)
    turns = TurnFilter(role and checks.choice(role, "The role", _ROLES), tool, *period)
    return SearchFilter(within.project, session, turns)


def typed_filter(text: str, session: Session | None = None) -> SearchFilter:
    """Read filters that are written as in `SYNTAX`. A value with spaces goes in double quotes."""
    given = {}
    for word in _TYPED.finditer(text):
        if (name := (word[1] or "").lower()) not in _NAMES:
            raise RecallError(f"{word[0]!r} is not a filter. Write them like {SYNTAX}")
        given[name] = word[2] or word[3] or ""
    return search_filter(session, **given)


def _midnight(day: date | None, days_later: int = 0) -> str:
    try:
        return timestamp(datetime.combine(day + timedelta(days_later), time())) if day else ""
    except (OverflowError, ValueError):
        raise RecallError(f"{day} is too far from today. Give a nearer date.") from None
