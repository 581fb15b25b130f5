"""The files that an agent is working on. An edit has to quote its file, so their text outlasts other results."""

from __future__ import annotations

from collections.abc import Iterable

from recall_tui.records import LogTurn
from recall_tui.toolcalls.commands import file_name
from recall_tui.window.forms import SHORT, Forms

_LATELY = 3_000  # Tokens of tool calls and results.


def working_set(newest_first: Iterable[LogTurn], forms: Forms, cut: int, room: int) -> frozenset[int]:
    """Choose the reads and edits below `cut` to keep, up to `room` tokens.

    They are those of each file that was touched after `cut` or in the last few thousand tokens before it, less the
    ones that a later copy of the same lines supersedes.
    """
    in_play: set[str] = set()
    copies: set[tuple[tuple[str, ...], str]] = set()
    kept = set()
    since = 0
    for turn in newest_first:
        use = forms.files_in(turn)
        names = set(map(file_name, use.paths))  # One file is given by relative and absolute paths alike.
        if since <= _LATELY:
            in_play |= names
        old = turn.offset < cut
        if old:
            since += forms.weight(turn)
        superseded = (use.paths, "") in copies or (not use.edits and (use.paths, use.part) in copies)
        if superseded or not names & in_play or not forms.shows_text(turn) or (old and turn.tokens > room):
            continue
        if turn.tokens > SHORT:  # Less may be only a notice, such as that the file has not changed.
            copies.add((use.paths, use.part))
        if old:
            kept.add(turn.seq)
            room -= turn.tokens
    return frozenset(kept)
