"""Text without its escapes and colour codes, so that no rule has to know about them."""

from __future__ import annotations

import re
from bisect import bisect_right

from recall_tui.redaction.found import Found

# A run of backslashes counts as one, since JSON inside JSON doubles them.
_ESCAPE = re.compile(
    r"(?P<colour>(?:[\x1b␛]|\^\[|\\++(?:u001[bB]|x1[bB]|033|e))(?:\[[0-9;:?]{0,40}[A-Za-z]|\(B))"
    r"""|\\++(?:u(?P<code>[0-9a-fA-F]{4})|(?P<letter>[nrt"'/]))?"""
)
_LETTERS = {"n": "\n", "r": "\r", "t": "\t"}


class Plain:
    def __init__(self, written: str, *, colour: str = "") -> None:
        """`colour` stands in for each colour code."""
        self.coloured = False
        self._starts, self._shifts = [0], [0]  # From each start in `text` on, `written` is ahead by its shift.
        self._escape_ends: dict[int, int] = {}
        pieces, done = [], 0
        for escape in _ESCAPE.finditer(written):
            if escape["colour"]:
                self.coloured, meaning = True, colour
            elif escape["code"]:
                meaning = chr(int(escape["code"], 16))
            else:
                meaning = _LETTERS.get(escape["letter"], escape["letter"] or "\\")
            pieces += [written[done : escape.start()], meaning]
            done = escape.end()
            self._shifts.append(self._shifts[-1] + len(escape[0]) - len(meaning))
            self._starts.append(done - self._shifts[-1])
            if meaning:
                self._escape_ends[self._starts[-1]] = done
        self.text = "".join([*pieces, written[done:]])

    def as_written(self, found: Found) -> Found:
        """Moves a find to its place in the written text. It never splits an escape."""
        end = self._escape_ends.get(found.end) or self._written(found.end - 1) + 1
        return found._replace(start=self._written(found.start), end=end)

    def _written(self, position: int) -> int:
        return position + self._shifts[bisect_right(self._starts, position) - 1]
