"""Sessions as a stream of JSON rows, and back. Rows name their columns, and blobs are known by their hashes."""

from __future__ import annotations

import base64
import hashlib
import json
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from recall_tui.errors import RecallError
from recall_tui.records import Session
from recall_tui.store.blobs import pack
from recall_tui.store.sessions import LOG_TABLES
from recall_tui.text import from_bytes, to_bytes

if TYPE_CHECKING:
    from recall_tui.store import Store

MAGIC = "recall-tui-export"
VERSION = 1

Row = dict[str, Any]

_TABLES = (*LOG_TABLES, "queries")
_BLOB_COLUMNS = ("blob", "original")
_LOCAL = ("key", "source", "thread", "epoch", "holder", "indexed")  # These mean nothing in another store.


def dump(store: Store, sessions: Sequence[Session]) -> Iterator[Row]:
    """Each blob comes before the first row that uses it."""
    written: dict[int, str] = {}
    for session in sessions:
        (own,) = _rows(store, "sessions", "key", session.key)
        yield {"type": "session", **{name: value for name, value in own.items() if name not in _LOCAL}}
        for table in _TABLES:
            for row in _rows(store, table, "session", session.key):
                for column in _BLOB_COLUMNS:
                    if blob := row.get(column):
                        if blob not in written:
                            written[blob] = store.blobs.digest(blob)
                            yield {"type": "blob", "id": written[blob], **_encoded(store.blobs.data(blob))}
                        row[column] = written[blob]
                del row["session"]
                yield {"type": table, **row, **({"head": from_bytes(row["head"])} if table == "turns" else {})}


def sealed(rows: Iterable[Row]) -> Iterator[Row]:
    """`rows` between a header and a checksum, by which a cut or edited file is known."""
    yield {"type": MAGIC, "version": VERSION}
    checksum = hashlib.sha256()
    for row in rows:
        checksum.update(json.dumps(row, sort_keys=True).encode())
        yield row
    yield {"type": "end", "sha256": checksum.hexdigest()}


def blob_data(row: Row) -> bytes:
    return to_bytes(row["text"]) if "text" in row else base64.b64decode(row["base64"], validate=True)


def load(store: Store, rows: Iterator[Row]) -> list[Session]:
    """Raises ValueError, KeyError or TypeError on rows that `dump` did not make."""
    if next(rows)["version"] > VERSION:
        raise RecallError("That export is from a newer recall-tui. Upgrade to import it.", code="unsupported")
    loader = _Loader(store)
    with store.db.transaction():
        checksum = hashlib.sha256()
        for row in rows:
            if row["type"] == "end":
                if row["sha256"] != checksum.hexdigest() or next(rows, None):
                    raise ValueError("its checksum does not match, or is not its last line")
                return [store.sessions.resolve(name) for name in loader.ids.values()]
            checksum.update(json.dumps(row, sort_keys=True).encode())
            loader.add(row.pop("type"), row)
        raise ValueError("its last line is missing")


class _Loader:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._columns = {table: _columns(store, table) for table in ("sessions", *_TABLES)}
        self._blobs: dict[str, int] = {}
        self._key = 0  # 0 while passing over a session that the store has already.
        self.ids: dict[str, str] = {}

    def add(self, kind: str, row: Row) -> None:
        if kind == "session":
            self._open(row)
        elif kind == "blob":
            self._blobs[row["id"]] = self._store.blobs.put(pack(blob_data(row)))
        elif self._key:
            row |= {column: self._blobs[row[column]] for column in _BLOB_COLUMNS if row.get(column)}
            row |= {"session": self._key} | ({"head": to_bytes(row["head"])} if kind == "turns" else {})
            self._store.db.insert(kind, [row[column] for column in self._columns[kind]])

    def _open(self, row: Row) -> None:
        sessions, same = self._store.sessions, ("format", "created_at", "updated_at", "pos", "digest")
        kept = [name for name in self._columns["sessions"] if name in row and name not in (*_LOCAL, "id", "format")]
        details = {name: row[name] for name in kept}
        details["parent"] = self.ids.get(row["parent"], row["parent"])
        mark = hashlib.sha256(json.dumps(row).encode()).hexdigest()[:6]
        for name in (row["id"], f"{row['id']}-{mark}"):
            known = sessions.get(name)
            if known is None or all(getattr(known, column) == row[column] for column in same):
                self._key = 0 if known else sessions.ensure(name, row["format"], **details).key
                self.ids[row["id"]] = name
                return
        raise RecallError(
            f"This export was imported as {name}, which has since changed. Delete that to import it again."
        )


def _columns(store: Store, table: str) -> list[str]:
    return [column[1] for column in store.db.rows(f"PRAGMA table_info({table})")]


def _rows(store: Store, table: str, column: str, key: int) -> list[Row]:
    names, order = _columns(store, table), "pos" if table in LOG_TABLES else "rowid"
    rows = store.db.rows(f"SELECT * FROM {table} WHERE {column} = ? ORDER BY {order}", (key,))
    return [dict(zip(names, row, strict=True)) for row in rows]


def _encoded(data: bytes) -> Row:
    try:
        return {"text": from_bytes(data)}
    except UnicodeDecodeError:
        return {"base64": base64.b64encode(data).decode()}
