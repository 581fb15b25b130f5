"""Made-up records, the same on every run."""

from __future__ import annotations

import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from recall_tui.text import compact_json

_PROSE = "the cache request failed after retry because queue worker timeout deploy index was slow during checkout"


def records(count: int) -> Iterator[dict[str, Any]]:
    """Tickets of about 550 bytes each. One in a hundred is blocked."""
    chance, words = random.Random(1), _PROSE.split()
    for number in range(count):
        yield {
            "id": f"ticket-{number:06}",
            "status": chance.choices(["open", "closed", "blocked"], [49, 50, 1])[0],
            "priority": chance.randint(1, 5),
            "score": round(chance.random(), 3),
            "created": f"2025-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}T09:30:00Z",
            "owner": {"team": chance.choice(["search", "billing", "platform"]), "seat": chance.randrange(500)},
            "tags": chance.sample(words, 3),
            "title": " ".join(chance.choices(words, k=6)),
            "body": " ".join(chance.choices(words, k=49)),
        }


def write_records(path: Path, count: int) -> Path:
    with path.open("w", encoding="utf-8") as file:
        file.writelines(compact_json(record) + "\n" for record in records(count))
    return path
