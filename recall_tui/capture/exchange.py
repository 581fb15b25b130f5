"""One request and its reply, as the proxy saw them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass


@dataclass(frozen=True, slots=True, kw_only=True)
class Exchange:
    """A finished request, with no credential in its address or headers.

    Header names are in lower case. A Recording gets exchanges one at a time, in the order in which they ended, with
    both bodies free of their content encoding and otherwise byte for byte.
    """

    method: str
    url: str  # At the upstream, with its path prefix and query.
    request_headers: Mapping[str, str]
    request_body: bytes
    status: int  # 0 where no reply began.
    response_headers: Mapping[str, str]
    response_body: bytes
    started: float  # Seconds since the epoch.
    ended: float
    complete: bool = True  # False where either side hung up before the reply's end.
