"""The history that a Codex fork starts with, which stays in the files of the rollouts that it came from."""

from __future__ import annotations

from collections.abc import Callable
from itertools import chain, count
from pathlib import Path

from recall_tui.importers.logfile import LogFile
from recall_tui.wire.shapes import Row, as_id, is_count, mapping

_MAX_ANCESTORS = 1_000


def inherit(path: Path, meta: Row, use: Callable[[Row], None]) -> bool:
    """Pass on each row that a rollout's `history_base` points to, oldest first. Returns whether all were found."""
    bases: dict[Path, tuple[LogFile, int]] = {}
    while (base := mapping(meta.get("history_base"))) and len(bases) < _MAX_ANCESTORS:
        found, end = _rollout(path, as_id(base.get("thread_id"))), base.get("end_ordinal_exclusive", "")
        if found is None or found in bases or not is_count(end):
            break
        bases[found] = (file := LogFile(found)), end
        meta = mapping(next(iter(file.first_rows), {}).get("payload"))
    reached = [_pass_rows(file, end, use) for file, end in reversed(bases.values())]
    return not base and all(reached)


def _rollout(beside: Path, rollout_id: str) -> Path | None:
    names = (f"rollout-*{rollout_id}.jsonl", f"rollout-*{rollout_id}.jsonl.zst")
    homes = [folder.parent for folder in beside.parents[:4] if folder.name in ("sessions", "archived_sessions")]
    places = [
        (beside.parent, ""),
        *((home, under) for home in homes for under in ("sessions/*/*/*/", "archived_sessions/")),
    ]
    found = chain.from_iterable(folder.glob(under + name) for folder, under in places for name in names)
    return next((path for path in found if path != beside and path.is_file()), None)


def _pass_rows(file: LogFile, end: int, use: Callable[[Row], None]) -> bool:
    """Pass on the rows before the ordinal `end`, and tell whether the file went that far."""
    lines, last = count(), -1

    def pass_on(row: Row) -> None:
        nonlocal last
        last = row["ordinal"] if is_count(row.get("ordinal")) else next(lines)
        if last < end:
            use(row)

    file.each_row(pass_on, lambda *_: None)
    return last + 1 >= end
