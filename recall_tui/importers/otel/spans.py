"""Spans out of OTLP, Tempo and Jaeger exports, and the messages in their attributes."""

from __future__ import annotations

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Any

from recall_tui.text import timestamp
from recall_tui.wire.shapes import BadRow, Row, is_count, listed, mapping, string


@dataclass(frozen=True)
class Span:
    trace: str
    id: str
    parent: str
    name: str
    start_ns: int
    attributes: Row

    @property
    def at(self) -> str:
        return timestamp(datetime.fromtimestamp(self.start_ns / 1e9, UTC)) if 0 < self.start_ns < 10**19 else ""

    def first(self, *keys: str) -> Any:
        return next((self.attributes[key] for key in keys if self.attributes.get(key) is not None), None)

    def count(self, *keys: str) -> int:
        value = _integer(self.first(*keys))
        return value if is_count(value) else 0


def spans_of(export: Row) -> Iterator[Span]:
    for trace in listed(export.get("data")):
        for span in map(mapping, listed(mapping(trace).get("spans"))):
            parent = next((string(mapping(each).get("spanID")) for each in listed(span.get("references"))), "")
            tags = {string(tag.get("key")): tag.get("value") for tag in map(mapping, listed(span.get("tags")))}
            trace_id, span_id, name = (string(span.get(key)) for key in ("traceID", "spanID", "operationName"))
            yield Span(trace_id, span_id, parent, name, _integer(span.get("startTime")) * 1000, tags)
    for resource in map(mapping, listed(export.get("resourceSpans", export.get("batches")))):
        for scope in listed(resource.get("scopeSpans", resource.get("instrumentationLibrarySpans"))):
            for span in map(mapping, listed(mapping(scope).get("spans"))):
                pairs = map(mapping, listed(span.get("attributes")))
                values = {
                    string(pair.get("key")): next(iter(mapping(pair.get("value")).values()), None) for pair in pairs
                }
                trace_id, span_id, parent, name = (
                    string(span.get(key)) for key in ("traceId", "spanId", "parentSpanId", "name")
                )
                yield Span(trace_id, span_id, parent, name, _integer(span.get("startTimeUnixNano")), values)


def messages(span: Span, *, reply: bool) -> list[Row]:
    """Read the prompt or the reply as OpenAI messages."""
    side = "output" if reply else "input"
    if whole := string(span.attributes.get(f"gen_ai.{side}.messages")):
        try:
            return [each for message in listed(json.loads(whole)) for each in _from_parts(mapping(message))]
        except (ValueError, RecursionError) as error:
            raise BadRow(f"gen_ai.{side}.messages is not JSON") from error
    flat = _numbered(span.attributes, f"llm.{side}_messages.") or _numbered(
        span.attributes, f"gen_ai.{'completion' if reply else 'prompt'}."
    )
    return [_from_flat({key.removeprefix("message."): value for key, value in each.items()}, reply) for each in flat]


def _from_flat(flat: Row, reply: bool) -> Row:
    parts = "".join(string(part.get("message_content.text")) for part in _numbered(flat, "contents."))
    calls = [{key.rpartition(".")[2]: value for key, value in call.items()} for call in _numbered(flat, "tool_calls.")]
    role = {"tool-call": "assistant", "tool-response": "user", "model": "assistant"}.get(string(flat.get("role")))
    return {
        **{key: value for key, value in flat.items() if not key.startswith(("contents.", "tool_calls."))},
        "role": "assistant" if reply else role or flat.get("role"),
        "content": flat.get("content") or parts,
        "tool_calls": calls,
    }


def _from_parts(message: Row) -> Iterator[Row]:
    parts = list(map(mapping, listed(message.get("parts"))))
    for part in parts:
        if part.get("type") == "tool_call_response":
            yield {"role": "tool", "tool_call_id": part.get("id"), "content": part.get("response", part.get("result"))}
    text = "".join(string(part.get("content")) for part in parts if part.get("type") == "text")
    if (calls := [part for part in parts if part.get("type") == "tool_call"]) or text:
        yield {"role": message.get("role"), "content": text, "tool_calls": calls}


def _numbered(attributes: Row, prefix: str) -> list[Row]:
    """Gather the groups PREFIX0.*, PREFIX1.* and so on."""
    groups: dict[int, Row] = {}
    for key, value in attributes.items():
        number, _, rest = key.removeprefix(prefix).partition(".")
        if key.startswith(prefix) and number.isdecimal() and len(number) < 9:
            groups.setdefault(int(number), {})[rest] = value
    return [groups[number] for number in sorted(groups)]


def _integer(value: Any) -> int:
    """Read an integer, which OTLP may write as a string."""
    return value if type(value) is int else int(value) if string(value).isdecimal() and len(value) < 21 else 0
