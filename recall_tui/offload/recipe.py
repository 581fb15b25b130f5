"""A described query, and the pieces of jq that many recipes share."""

from __future__ import annotations

import shlex
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from recall_tui.offload.fields import Field, jq_literal
from recall_tui.offload.profile import Profile
from recall_tui.query import Query
from recall_tui.text import one_line

TALLY = "group_by(.)|map({value:.[0],count:length})|sort_by(-.count)"


@dataclass(frozen=True)
class Recipe:
    """A described query. `query.params` holds a default for each variable in the filter."""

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


@dataclass(frozen=True)
class SavedRecipe:
    recipe: Recipe
    tool: str  # A shell-style pattern.
    fields: tuple[str, ...]  # Paths as descriptors write them.

    def as_json(self) -> dict[str, Any]:
        query = self.recipe.query
        what = {"filter": query.filter.strip(), "mode": query.mode, "fields": list(self.fields)}
        return {"name": self.recipe.description, "tool": self.tool, **what, "params": dict(query.params)}

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> SavedRecipe:
        query = Query(data["filter"], data.get("mode", "records"), data.get("params", {}))
        return cls(
            Recipe(one_line(data["name"], 80), query), data.get("tool", "*"), tuple(map(str, data.get("fields", ())))
        )

    def fits(self, tool: str, profile: Profile) -> bool:
        of_tool = tool == self.tool or fnmatchcase(tool, self.tool)
        return of_tool and set(self.fields) <= set(map(plain_path, profile.fields))


def plain_path(field: Field) -> str:
    """Write a field's path without `?`, which depends on the data and should not decide whether a recipe fits."""
    return field.jq.replace("?", "")


def each(description: str, jq: str, **params: Any) -> Recipe:
    """A recipe that runs on each record."""
    return Recipe(description, Query(jq, "records", params))


def whole(description: str, jq: str, **params: Any) -> Recipe:
    """A recipe that runs on the array of all records."""
    return Recipe(description, Query(jq, "slurp", params))
