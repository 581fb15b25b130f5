"""`fetch_output`: the original text, in pages."""

from __future__ import annotations

from recall_tui.tools.extract.arguments import invalid
from recall_tui.tools.extract.pages import next_page, piece
from recall_tui.tools.extract.request import Extraction, define


def _answer(request: Extraction) -> str:
    offset = request.arguments.whole_number("offset")
    request.mode, request.params = "text", {"offset": offset}
    text = request.source.text
    if offset and offset >= len(text):
        raise invalid(f"offset={offset} is past the end: the output has {len(text)} characters. Start at offset=0.")
    request.results = 1

    def frame(body: str, end: int) -> str:
        onward = next_page(f"offset={end}") if end < len(text) else ""
        return f"Characters {offset}-{end} of {len(text)}:\n{body}{onward}"

    return piece(text, offset, request.limit, frame)


FETCH_OUTPUT = define(
    "fetch_output",
    "Read a stored output's original text, one page at a time.",
    {"ref": {"type": "string"}, "offset": {"type": "integer", "description": "Characters to skip"}},
    _answer,
)
