"""All the SQL. A store is a private directory that holds recall.db, the truth, and outputs/, a cache."""

from __future__ import annotations

from pathlib import Path

from recall_tui.store.blobs import Blobs
from recall_tui.store.calls import Calls
from recall_tui.store.database import Database
from recall_tui.store.memories import Memories
from recall_tui.store.outputs import Outputs
from recall_tui.store.queries import Queries
from recall_tui.store.records import Records
from recall_tui.store.search import Search
from recall_tui.store.sessions import Sessions
from recall_tui.store.sources import Sources
from recall_tui.store.turns import Turns


class Store:
    """One connection to a store, safe to share between threads."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory
        self.db = Database(directory)
        self.blobs = Blobs(self.db)
        self.turns = Turns(self.db, self.blobs)
        self.calls = Calls(self.db)
        self.outputs = Outputs(self.db)
        self.records = Records(self.db)
        self.queries = Queries(self.db)
        self.search = Search(self.db, self.turns)
        self.memories = Memories(self.db)
        self.sessions = Sessions(self.db, self.search)
        self.sources = Sources(self.db)

    def close(self) -> None:
        self.db.close()
