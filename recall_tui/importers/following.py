"""A reader that is kept where it stopped, so that a log which grows costs only its new lines."""

from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path

from recall_tui.importers.logfile import LogFile
from recall_tui.session.mirror import Mirror
from recall_tui.session.target import LogTarget
from recall_tui.store import Store


@dataclass(frozen=True)
class Reading:
    file: LogFile  # It holds the reader, and with that its state.
    mirror: Mirror
    target: LogTarget
    key: object  # All else that the reader went by.

    def resume(self, store: Store, key: object) -> bool:
        """Import the new lines. Returns False, having done nothing, unless the file and its sessions only grew."""
        if key != self.key or not self.file.only_grew() or not self.mirror.reopen(store):
            return False
        self.mirror.modified_at = self.file.modified_at
        with self.mirror.running():
            self.file.more_rows()
        return True


Readings = dict[Path, Reading]
"""Those of one followed log and its subagents. Use it from one thread at a time."""
