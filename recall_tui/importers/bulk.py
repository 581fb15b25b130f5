"""Importing many logs, going on past those that fail."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from recall_tui.errors import RecallError, StoreError
from recall_tui.importers import READER_VERSION, import_log
from recall_tui.importers.logfile import file_version
from recall_tui.session.target import source_name
from recall_tui.store import Store


@dataclass(frozen=True, slots=True)
class Outcome:
    path: Path
    problem: str = ""


def import_logs(store: Store, paths: Sequence[Path]) -> Iterator[Outcome]:
    for path in paths:
        yield _attempt(store, path)


def _attempt(store: Store, path: Path) -> Outcome:
    version = None
    try:
        version = file_version(path)
        import_log(store, path, asked=False)
    except StoreError:
        raise
    except (RecallError, OSError) as error:
        if version and not isinstance(error.__cause__, OSError):  # Permissions can change while the file does not.
            report = {"reader": READER_VERSION, "problem": str(error)}
            store.sources.save_report(source_name(path), *version, report)
        return Outcome(path, str(error))
    return Outcome(path)
