"""Telling whether a provider rejected a request for what it held, as opposed to being busy or down."""

from __future__ import annotations

from recall_tui.text import one_line
from recall_tui.wire.replies.events import events
from recall_tui.wire.shapes import mapping, string

_STATUSES = (400, 413, 422)
_CODES = {"context_length_exceeded", "invalid_prompt", "invalid_request_error"}  # A stream gives them after a 200.
_MESSAGE_CHARS = 300


def rejection(status: int, body: bytes) -> str:
    """Give the provider's reason for rejecting a request, or "" if it did not."""
    message, codes = "", set()
    for event in events(body):
        error = event.get("error") or mapping(event.get("response")).get("error")
        details = mapping(error) or (event if status != 200 or event.get("type") == "error" else {})
        message = string(details.get("message")) or string(error) or message
        codes |= {string(details.get("code")), string(details.get("type"))}
    if status in _STATUSES or (status == 200 and codes & _CODES):
        return one_line(message, _MESSAGE_CHARS) or f"status {status}"
    return ""
