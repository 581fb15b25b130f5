"""A described query, and the pieces of jq that many recipes share."""

from __future__ import annotations

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from recall_tui.offload.fields import jq_literal
from recall_tui.query import Query

TALLY = "group_by(.)|map({value:.[0],count:length})|sort_by(-.count)"


@dataclass(frozen=True)
class Recipe:
    """`query.params` holds a default for each variable in the filter."""

    description: str
    query: Query
    saved: bool = False

    def command(self, path: Path | str) -> str:
        """A shell command that runs this on a records file or, in document mode, on a JSON file."""
        words = ["jq", "-sc" if self.query.mode == "slurp" else "-c"]
        for name, value in self.query.params.items():
            plain = isinstance(value, str) and value.isprintable()
            words += ["--arg", name, value] if plain else ["--argjson", name, jq_literal(value)]
        # jq would take a filter that starts with a minus for an option.
        words.append(f" {self.query.filter}" if self.query.filter.startswith("-") else self.query.filter)
        if self.query.mode == "document":
            return shlex.join([*words, str(path)])
        return f"tail -n +2 {shlex.quote(str(path))} | {shlex.join(words)}"


def each(description: str, jq: str, **params: Any) -> Recipe:
    """A recipe that runs on each record."""
    return Recipe(description, Query(jq, "records", params))


def whole(description: str, jq: str, **params: Any) -> Recipe:
    """A recipe that runs on the array of all records."""
    return Recipe(description, Query(jq, "slurp", params))
