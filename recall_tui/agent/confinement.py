"""Where a path really leads, and whether that is inside a folder."""

from __future__ import annotations

import os
from pathlib import Path

from recall_tui.errors import RecallError


def confined(folder: Path, name: str | Path) -> Path:
    """The place inside `folder` that `name` leads to. It need not exist, and it has no link left to follow."""
    root = os.path.realpath(folder)
    try:
        path = Path(os.path.realpath(os.path.join(root, name)))
    except (ValueError, RecursionError) as error:  # A NUL, or a chain of a thousand links.
        raise RecallError(f"{name} cannot be followed: {error}.") from None
    if not path.is_relative_to(root):
        raise RecallError(f"{name} is outside the workspace.")
    # At a loop `realpath` gives up and only tidies the rest, which can still hold a link that leads out.
    if any(map(os.path.islink, (path, *path.parents))):
        raise RecallError(f"{name} goes through a loop of links.")
    return path


def is_confined(folder: Path, name: str | Path) -> bool:
    try:
        confined(folder, name)
    except RecallError:
        return False
    return True
