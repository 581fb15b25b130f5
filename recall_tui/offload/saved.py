"""The user's own recipes: one TOML file each, to edit and to check in."""

from __future__ import annotations

import re
from dataclasses import dataclass
from fnmatch import fnmatchcase
from functools import lru_cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from recall_tui.config import config_dir, read_toml
from recall_tui.errors import RecallError
from recall_tui.offload.fields import Field
from recall_tui.offload.profile import Profile
from recall_tui.offload.recipe import Recipe
from recall_tui.query import MODES, Query
from recall_tui.text import compact_json, one_line

if TYPE_CHECKING:
    from recall_tui.offload.source import Source

_KEYS: dict[str, type] = {"name": str, "filter": str, "tool": str, "mode": str, "fields": list, "params": dict}
_STRING_OR_KEY = re.compile(r'\.?"(?:[^"\\]|\\.)*"|[A-Za-z_]\w*')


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
        return of_tool and set(self.fields) <= set(map(_plain_path, profile.fields))


def user_folder() -> Path:
    return config_dir() / "recipes"


def project_folder() -> Path:
    return Path(".recall-tui", "recipes").absolute()


def load_recipes() -> tuple[tuple[SavedRecipe, ...], tuple[str, ...]]:
    """The recipes on disk now, the project's first and then the newest; and what is wrong with any other file."""
    recipes, problems = [], []
    for folder in (project_folder(), user_folder()):
        for modified, path in sorted(((_modified(path), path) for path in folder.glob("*.toml")), reverse=True):
            try:
                recipes.append(_read(path, modified))
            except RecallError as error:
                problems.append(str(error))
    return tuple(recipes), tuple(problems)


def offer_saved(source: Source) -> list[dict[str, Any]]:
    """Give `source` the saved recipes that fit it. The caller logs them, so that their numbers stay valid."""
    source.saved = tuple(saved for saved in load_recipes()[0] if saved.fits(source.tool, source.profile))
    return [saved.as_json() for saved in source.saved]


def save_recipe(name: str, query: Query, tool: str, profile: Profile, folder: Path) -> Path:
    """Write a recipe, which replaces one of the same name. It will be offered where the fields that it uses exist."""
    import tomlkit

    data = SavedRecipe(Recipe(name, query), tool, tuple(fields_used(query.filter, profile))).as_json()
    path = folder / (re.sub(r"\W+", "-", name.lower()).strip("-")[:60] or "recipe")
    path = path.with_suffix(".toml")
    try:
        text = tomlkit.dumps(data)
        folder.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except (OSError, ValueError) as error:
        raise RecallError(f"Cannot save the recipe as {path}: {error}") from error
    return path


def fields_used(jq: str, profile: Profile) -> list[str]:
    """The deepest of the data's paths whose every key the filter mentions."""
    words = {word.lstrip(".").strip('"') for word in _STRING_OR_KEY.findall(jq)}
    used = [field for field in profile.fields if field.path and all(key is None or key in words for key in field.path)]
    used = [field for field in used if field.path[-1] is not None]
    return [_plain_path(f) for f in used if not any(o is not f and o.path[: len(f.path)] == f.path for o in used)]


def _plain_path(field: Field) -> str:
    """Whether a path needs `?` depends on the data, and should not decide whether a recipe fits."""
    return field.jq.replace("?", "")


def _modified(path: Path) -> int:
    try:
        return path.stat().st_mtime_ns
    except OSError:
        return 0


@lru_cache(maxsize=512)
def _read(path: Path, _modified: int) -> SavedRecipe:
    data = read_toml(path)
    for key, value in data.items():
        if not isinstance(value, _KEYS.get(key, ())):
            raise RecallError(f"{path}: `{key}` is unknown or of the wrong type. A recipe has {', '.join(_KEYS)}.")
    if not data.get("filter") or data.get("mode", "records") not in MODES:
        raise RecallError(f"{path}: a recipe needs a `filter`, and its `mode` is one of {', '.join(MODES)}.")
    try:
        compact_json(data)
    except TypeError:
        raise RecallError(f"{path}: put dates and times in quotes, since jq has no such type.") from None
    return SavedRecipe.from_json({"name": path.stem, **data})
