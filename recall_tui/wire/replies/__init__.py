"""A provider's reply, read from the bytes of its body: streamed or not, whole or cut short."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import dataclass

from recall_tui.records import Draft, Usage
from recall_tui.wire import PROTOCOLS
from recall_tui.wire.replies import anthropic, gemini, openai
from recall_tui.wire.replies.events import Gathered, events
from recall_tui.wire.shapes import BadRow

_GATHERERS = {
    "anthropic": anthropic.gather,
    "openai": openai.gather_chat,
    "openai-responses": openai.gather_response,
    "gemini": gemini.gather,
}


@dataclass(frozen=True)
class Reply:
    id: str
    model: str
    drafts: tuple[Draft, ...]
    usage: Usage | None  # Only what the provider had reported by the last whole event.
    finished: bool
    failed: bool  # The provider reported an error, though its status said that all was well.


def read_reply(protocol: str, body: bytes, at: str = "") -> Reply:
    """Read as much of a reply as arrived. A part that makes no sense is left out, and nothing is raised."""
    found, decoder = Gathered(), PROTOCOLS[protocol]
    with suppress(BadRow):
        _GATHERERS[protocol](events(body), found)
    drafts: list[Draft] = []
    usage = None
    for message in found.messages:
        with suppress(BadRow):
            drafts += decoder.drafts(message, at)
    with suppress(BadRow):
        usage = decoder.usage(found.usage)
    return Reply(found.id, found.model, tuple(drafts), usage, found.finished, found.failed)
