"""Keeping apart the logs that may have one id, so that the first listed gets it plain however processes race."""

from __future__ import annotations

import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from recall_tui.importers.compressed import opened

_PEEKED_BYTES = 2**16
_IDS = (re.compile(rb'"session(?:Id|_id)":\s*"([^"]+)"'), re.compile(rb'"id":\s*"([^"]+)"'))


def in_turns(paths: Sequence[Path]) -> list[list[Path]]:
    """Split logs into lists to import one after the other. A log comes in a later list than its earlier namesakes."""
    turns: defaultdict[int, list[Path]] = defaultdict(list)
    seen: Counter[bytes] = Counter()
    for path in paths:
        turns[seen[name := _likely_id(path)]].append(path)
        seen[name] += 1
    return list(turns.values())


def _likely_id(path: Path) -> bytes:
    start = b""
    if os.path.isfile(path):  # Opening a pipe would wait for its writer.
        with suppress(OSError), opened(path) as file:
            start = file.read(_PEEKED_BYTES)
    return next((found[1] for pattern in _IDS if (found := pattern.search(start))), os.fsencode(path.stem))
