"""The bodies of captured requests. Each is compressed against the one before, so only what is new takes room."""

from __future__ import annotations

import base64
import secrets
from dataclasses import dataclass

import zstandard

from recall_tui.errors import StoreError
from recall_tui.records import Call, Record
from recall_tui.store import Store

_LEAST_WINDOW_LOG = 17
_MOST_WINDOW_LOG = 30
_MOST_TABLE_LOG = 24


@dataclass(frozen=True)
class RequestBody(Record):
    """What the call just before this record sent. A redacted export leaves it out."""

    KIND = "request"
    KEY = "name"
    name: str
    base: str  # The name of the body that it is compressed against, if any.
    zstd: str  # In base64.
    setup: int = 0  # How many of the call's first turns a `previous_response_id` does not carry on.


class Bodies:
    """Compresses the bodies of one session in turn."""

    def __init__(self) -> None:
        self._name, self._body = "", b""

    def next(self, body: bytes, setup: int) -> RequestBody:
        # The window has to reach back over all of the earlier body, and the table to index it.
        window = min(max((len(self._body) + len(body)).bit_length(), _LEAST_WINDOW_LOG), _MOST_WINDOW_LOG)
        table = min(window - 2, _MOST_TABLE_LOG)
        how = zstandard.ZstdCompressionParameters.from_level(
            3, window_log=window, hash_log=table, chain_log=table, write_checksum=1
        )
        packed = zstandard.ZstdCompressor(dict_data=_dictionary(self._body), compression_params=how).compress(body)
        record = RequestBody(secrets.token_hex(6), self._name, base64.b64encode(packed).decode(), setup)
        self._name, self._body = record.name, body
        return record


def record_of(store: Store, key: int, call: Call) -> RequestBody | None:
    return store.records.at(key, RequestBody, call.pos + 1)


def request_body(store: Store, key: int, call: Call) -> bytes | None:
    """Return the body of a call's request, if it was captured."""
    if (record := record_of(store, key, call)) is None:
        return None
    chain, body = [record], b""
    try:
        named = {each.name: each for each in store.records.in_force(key, RequestBody)}
        while chain[-1].base:
            chain.append(named.pop(chain[-1].base))
        for each in reversed(chain):
            decompressor = zstandard.ZstdDecompressor(_dictionary(body), max_window_size=2**_MOST_WINDOW_LOG)
            body = decompressor.decompress(base64.b64decode(each.zstd))
    except (KeyError, ValueError, zstandard.ZstdError) as error:
        raise StoreError(f"The stored request of call {call.number} is damaged ({error}).") from error
    return body


def _dictionary(body: bytes) -> zstandard.ZstdCompressionDict | None:
    return zstandard.ZstdCompressionDict(body, zstandard.DICT_TYPE_RAWCONTENT) if body else None
