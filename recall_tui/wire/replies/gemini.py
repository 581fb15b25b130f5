"""Putting a reply of Gemini's generateContent protocol together."""

from __future__ import annotations

from collections.abc import Iterable

from recall_tui.wire.replies.events import Gathered
from recall_tui.wire.shapes import Row, count, listed, mapping, string


def gather(events: Iterable[Row], found: Gathered) -> None:
    parts: list[Row] = []
    for event in events:
        chunk = mapping(event.get("response")) or event  # Code Assist wraps each one.
        found.notice(chunk.get("responseId"), chunk.get("modelVersion"), chunk.get("usageMetadata"))
        found.failed |= bool(chunk.get("error"))
        found.finished |= bool(mapping(chunk.get("promptFeedback")).get("blockReason"))
        for candidate in map(mapping, listed(chunk.get("candidates"))):
            if count(candidate, "index") == 0:
                found.finished |= bool(candidate.get("finishReason"))
                for part in listed(mapping(candidate.get("content")).get("parts")):
                    _add(parts, mapping(part))
    found.messages = [{"role": "model", "parts": parts}]


def _add(parts: list[Row], part: Row) -> None:
    last = parts[-1] if parts else {}
    if "text" in last and "text" in part and bool(last.get("thought")) == bool(part.get("thought")):
        last |= part | {"text": string(last["text"]) + string(part["text"])}
    elif part and part != {"text": ""}:
        parts.append(part)
