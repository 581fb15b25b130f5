"""Seeded questions about generated data, with computed answers."""

from __future__ import annotations

import random
import re
from collections.abc import Set
from dataclasses import dataclass
from typing import Any

from recall_tui.text import compact_json

KINDS = ("lookup", "count", "top", "log")

_STATUSES = ("open", "paid", "shipped")
_REGIONS = ("north", "south")
_PATHS = ("/cart", "/search", "/checkout", "/login")
_TOP = 3


@dataclass(frozen=True)
class Task:
    tool: str  # The one that is said to have returned the data.
    data: str
    question: str
    expected: tuple[str, ...]
    pattern: str  # What an answer's parts look like.
    given: Set[str] = frozenset()  # Values that a reply may repeat without giving them as its answer.

    def is_right(self, reply: str) -> bool:
        """Say whether a reply names the expected values in order, and no other of their kind, or ends on a count."""
        final = re.split(r"(?i)\banswer\W{0,3}:", reply)[-1]
        found = [
            each for each in re.findall(self.pattern, re.sub(r"(?<=\d),(?=\d{3})", "", final)) if each not in self.given
        ]
        return tuple(found[-1:] if self.expected[0].isdigit() else dict.fromkeys(found)) == self.expected


def make_task(kind: str, records: int, seed: int) -> Task:
    """Make a task. Those with the same size and seed share their orders, so a provider can cache them."""
    chance = random.Random(f"{records}:{seed}")
    if kind == "log":
        return _log_task(chance, records)
    orders = _orders(chance, records)
    one, data = chance.choice(orders), compact_json(orders)
    if kind == "lookup":
        question = f"Which customer placed order {one['id']}?"
        return Task("list_orders", data, question, (one["customer"],), r"\bC\d{5}\b")
    if kind == "count":
        floor = one["total"] // 200 * 100
        count = sum((o["status"], o["region"]) == (one["status"], one["region"]) and o["total"] > floor for o in orders)
        question = f"How many orders have status {one['status']}, region {one['region']} and a total over {floor}?"
        return Task("list_orders", data, question, (str(count),), r"\b\d+\b", {str(floor), str(records)} - {str(count)})
    top = tuple(order["id"] for order in sorted(orders, key=lambda order: -order["total"])[:_TOP])
    question = f"What are the ids of the {_TOP} orders with the highest total, highest first?"
    return Task("list_orders", data, question, top, r"\bA\d{5}\b")


def _orders(chance: random.Random, count: int) -> list[dict[str, Any]]:
    ids, customers, totals = (chance.sample(range(10_000, 100_000), count) for _ in range(3))
    return [
        {
            "id": f"A{ids[n]}",
            "customer": f"C{customers[n]}",
            "status": chance.choice(_STATUSES),
            "region": chance.choice(_REGIONS),
            "total": totals[n],
        }
        for n in range(count)
    ]


def _log_task(chance: random.Random, count: int) -> Task:
    requests, hosts = (chance.sample(range(10_000, 100_000), count) for _ in range(2))
    lines = [
        f"09:{n // 60 % 60:02}:{n % 60:02} INFO request R{requests[n]} for {chance.choice(_PATHS)} served by host "
        f"H{hosts[n]} in {chance.randint(5, 900)} ms"
        for n in range(count)
    ]
    line = chance.randrange(count)
    return Task(
        "read_log",
        "\n".join(lines),
        f"Which host served request R{requests[line]}?",
        (f"H{hosts[line]}",),
        r"\bH\d{5}\b",
    )
