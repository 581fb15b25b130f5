"""The functions that a filter may call."""

from __future__ import annotations

import os
from functools import cache

from recall_tui.query.program import REFUSED
from recall_tui.query.runner import raw, run
from recall_tui.query.spec import Query


@cache
def builtins() -> tuple[str, ...]:
    """Sorted names with their number of arguments, such as "map/1". The first call waits for a worker."""
    names = map(raw, run(Query("builtins[]", "slurp"), os.devnull))
    return tuple(sorted(name for name in names if name.partition("/")[0] not in REFUSED))
