"""A session's rows in memory, for counting them where the store cannot be written."""

from __future__ import annotations

from recall_tui.store.database import Connection
from recall_tui.store.schema import LOG_TABLES


def hold_in_memory(db: Connection, key: int) -> None:
    """Copy one session to temporary tables, which hide the stored ones of the same names from this connection."""
    db.rows("PRAGMA temp_store = MEMORY")
    with db.reading():
        for table, column in {"sessions": "key", **dict.fromkeys(LOG_TABLES, "session")}.items():
            made = "SELECT sql FROM main.sqlite_master WHERE tbl_name = ? AND type = ? AND sql NOT NULL"
            db.rows(db.row(made, (table, "table"))[0].replace("TABLE", "TEMP TABLE", 1))
            for (index,) in db.rows(made, (table, "index")):
                db.rows(index.replace("INDEX ", "INDEX temp.", 1))
            db.rows(f"INSERT INTO temp.{table} SELECT * FROM main.{table} WHERE {column} = ?", (key,))
