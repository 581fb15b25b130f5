"""The requests that Claude Code writes down, put together from their rows.

An `api-request` row keeps the first `keep` messages of its `base` and adds those in `tail`, by hash. A message is in
an `api-request-blob` row, unless it is just the content of some consecutive rows of one role.
"""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass

from recall_tui.session.requests import TurnChain
from recall_tui.wire.shapes import Row, is_count, mapping, string, strings

REQUEST_ROWS = ("api-request", "api-request-blob", "api-request-shape")
_MOST_ROWS_TO_COMBINE = 16


@dataclass(slots=True, eq=False, repr=False)
class Link:
    """A message in its place. Requests share the links that they start with."""

    hash: str
    earlier: Link | None
    depth: int
    prompt: TurnChain | None = None  # The turns up to and with it, once a call has had them.


@dataclass(frozen=True, slots=True)
class LoggedRequest:
    shape: str
    last: Link


class RequestRows:
    def __init__(self, *, expected: bool) -> None:
        """Rows are held until a request may name them, but only where requests are `expected` or have been seen."""
        self.requests: dict[str, LoggedRequest] = {}
        self.shapes: dict[str, Row] = {}
        self.messages: dict[str, Row] = {}
        self._expected = expected
        self._groups: list[list[Row]] = []  # The messages of rows, since the last request, by speaker.

    def add(self, row: Row) -> None:
        match row.get("type"):
            case "user" | "assistant" as role:
                self._expected = self._expected or "requestRef" in row
                self._add_message(role, mapping(row.get("message")))
            case "api-request-shape":
                self.shapes[string(row.get("shapeHash"))] = mapping(row.get("shape"))
            case "api-request-blob":
                self.messages[string(row.get("hash"))] = mapping(row.get("message"))
            case "api-request":
                self._expected = True
                self._add_request(row)

    def _add_message(self, role: str, message: Row) -> None:
        said = {"role": role, "id": message.get("id"), "content": message.get("content")}
        if self._groups and (self._groups[-1][0]["role"], self._groups[-1][0]["id"]) == (role, said["id"]):
            self._groups[-1].append(said)
        elif self._expected:
            self._groups.append([said])
        else:
            self._groups = [[said]]

    def _add_request(self, row: Row) -> None:
        tail, keep = strings(row.get("tail")), row.get("keep", 0)
        groups, self._groups = self._groups, []
        self.messages.update(map(_hashed, groups))
        if missing := set(tail).difference(self.messages):  # As after a rewind, or where a compaction parts rows.
            self.messages.update(found for found in map(_hashed, _parts(groups)) if found[0] in missing)
        base = self.requests.get(string(row.get("base")))
        if not is_count(keep) or keep > (base.last.depth if base else 0):
            return
        link = base.last if base and keep else None
        while link and link.depth > keep:
            link = link.earlier
        for depth, message in enumerate(tail, keep + 1):
            link = Link(message, link, depth)
        if link:
            self.requests[string(row.get("id"))] = LoggedRequest(string(row.get("shapeHash")), link)


def _parts(groups: list[list[Row]]) -> Iterator[list[Row]]:
    for group in groups:
        if 1 < len(group) <= _MOST_ROWS_TO_COMBINE:
            yield from (group[start:end] for end in range(1, len(group) + 1) for start in range(end))


def _hashed(group: list[Row]) -> tuple[str, Row]:
    content = [block for row in group for block in _blocks(row["content"])]
    message = {"role": group[0]["role"], "content": content}
    written = json.dumps(message, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return hashlib.sha256(written.encode(errors="backslashreplace")).hexdigest(), message


def _blocks(content: object) -> list[object]:
    return content if isinstance(content, list) else [{"type": "text", "text": content}]
