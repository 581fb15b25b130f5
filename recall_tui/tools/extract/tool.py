"""What all the tools share: finding the output, turning errors into pages, and the query log."""

from __future__ import annotations

import time
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, Protocol

from recall_tui import tokens
from recall_tui.errors import RecallError
from recall_tui.offload import Source
from recall_tui.query import Query
from recall_tui.records.log import LoggedQuery
from recall_tui.text import timestamp, well_formed
from recall_tui.tools.extract.arguments import Arguments

PAGE_TOKENS = 2000
"""The usual limit of a page. Limits down to 200 leave room for content."""


class Outputs(Protocol):
    """The outputs that a model may read."""

    def source(self, ref: str) -> Source:
        """Raises RecallError for an unknown ref."""

    def log(self, query: LoggedQuery) -> None: ...


@dataclass(frozen=True, slots=True)
class Page:
    text: str
    error: bool = False


@dataclass(frozen=True, slots=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]  # JSON Schema.
    run: Callable[[Outputs, Mapping[str, Any], int], Page]  # The int is the page's token limit.


@dataclass(slots=True)
class Request:
    """One call of a tool. The tool fills in what it ran as it goes, so that a failed call is logged too."""

    source: Source
    arguments: Arguments
    limit: int
    filter: str = ""
    mode: str = ""
    params: Mapping[str, Any] = field(default_factory=dict)
    results: int = 0
    error: str = ""

    def ran(self, query: Query) -> None:
        self.filter, self.mode, self.params = query.filter, query.mode, query.params


def define(
    name: str,
    description: str,
    properties: dict[str, Any],
    answer: Callable[[Request], str],
    required: Sequence[str] = (),
    unlisted: Sequence[str] = (),
) -> Tool:
    """A tool whose first property names the output. `answer` gives a page's text or raises RecallError."""
    ref_name = next(iter(properties))

    def run(outputs: Outputs, given: Mapping[str, Any], limit: int = PAGE_TOKENS) -> Page:
        began = time.perf_counter()
        try:
            arguments = Arguments(given, [*properties, *unlisted])
            source = outputs.source(arguments.ref(ref_name))
        except RecallError as error:
            return _error_page(error, limit)
        request = Request(source, arguments, limit)
        try:
            arguments.refuse_unknown()
            page = Page(answer(request))
        except RecallError as error:
            request.error = well_formed(str(error))
            page = _error_page(error, limit)
        entry = LoggedQuery(
            ref=source.ref,
            author="agent",
            tool=name,
            filter=well_formed(request.filter),
            mode=request.mode,
            params=request.params,
            results=request.results,
            tokens=tokens.count(page.text),
            ms=(time.perf_counter() - began) * 1000,
            error=request.error,
            at=timestamp(),
        )
        with suppress(RecallError):  # A store that is full or read-only must not cost the model its answer.
            outputs.log(entry)
        return page

    return Tool(name, description, {"type": "object", "properties": properties, "required": [ref_name, *required]}, run)


def _error_page(error: RecallError, limit: int) -> Page:
    return Page(tokens.head(well_formed(f"Error: {error}"), limit), error=True)
