"""A made-up month of Claude Code logs, the same on every run apart from its dates."""

import json
import random
from datetime import datetime, timedelta
from pathlib import Path

PROJECTS = {
    "shop": ("src/checkout/cart.py", "src/checkout/payment.py", "tests/test_cart.py", "src/models.py"),
    "billing-api": ("app/invoices.py", "app/tax.py", "openapi.yaml"),
    "docs-site": ("src/pages/index.tsx", "package-lock.json"),
}
TASKS = (
    "Fix the flaky checkout test",
    "Add retries to the payment client",
    "Find out why the build is slow",
    "Upgrade the dependencies",
    "Triage this week's bug reports",
    "Round tax per line, not per invoice",
    "Review the open pull request",
    "Split the models file",
)
COMMANDS = ("pytest -x", "git diff", "git log --stat", "npm run build", "rg TODO", "docker compose logs")
MODELS = ("claude-sonnet-4-5", "claude-opus-4-5", "claude-haiku-4-5")
SET_UP = 16_000


def write_month(folder: Path, days: int = 30, calls: int = 40) -> list[Path]:
    """Write a few sessions for each day up to yesterday, with fewer on two days in seven."""
    chance, paths = random.Random(4), []
    today = datetime.now().astimezone().replace(hour=9, minute=0, second=0, microsecond=0)
    folder.mkdir(parents=True, exist_ok=True)
    for ago in range(days, 0, -1):
        for number in range(chance.randint(0, 1) if ago % 7 in (4, 5) else chance.randint(2, 4)):
            path = folder / f"day{ago}-{number}.jsonl"
            rows = _session(chance, path.stem, today - timedelta(days=ago, hours=-2 * number), calls)
            path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding="utf-8")
            paths.append(path)
    return paths


def _session(chance: random.Random, name: str, now: datetime, calls: int) -> list[dict]:
    project, model = chance.choices(list(PROJECTS), [5, 3, 1])[0], chance.choices(MODELS, [5, 3, 1])[0]
    rows: list[dict] = []

    def add(role: str, content: object, **message: object) -> None:
        rows.append(
            {
                "type": role,
                "sessionId": name,
                "uuid": f"{name}-{len(rows)}",
                "parentUuid": rows[-1]["uuid"] if rows else None,
                "timestamp": now.isoformat(),
                "cwd": f"/home/dev/{project}",
                "message": {"role": role, "content": content, **message},
            }
        )

    add("user", chance.choice(TASKS))
    cached, added = 0, SET_UP
    for call in range(chance.randint(calls // 2, calls)):
        idle = chance.random() < 0.03
        now += timedelta(seconds=900 if idle else 20)
        cached, added = (0, cached + added) if idle else (cached, added)
        tool, arguments, lines = _tool_call(chance, project)
        output, call_id = chance.randint(80, 700), f"{name}-call{call}"
        usage = {"input_tokens": 4, "cache_read_input_tokens": cached, "cache_creation_input_tokens": added}
        use = {"type": "tool_use", "id": call_id, "name": tool, "input": arguments}
        add("assistant", [use], id=f"msg-{call_id}", model=model, usage=usage | {"output_tokens": output})
        text = "".join(f"{line}: {' '.join(arguments.values())} goes on\n" for line in range(lines))
        add("user", [{"type": "tool_result", "tool_use_id": call_id, "content": text}])
        cached, added = cached + added, output + len(text) // 3
    return rows


def _tool_call(chance: random.Random, project: str) -> tuple[str, dict[str, str], int]:
    """Return a tool, its arguments, and how many lines it answers with."""
    file = f"/home/dev/{project}/{chance.choice(PROJECTS[project])}"
    choices = [
        ("Read", {"file_path": file}, 6 * len(file)),
        ("Bash", {"command": chance.choice(COMMANDS)}, chance.randint(10, 400)),
        ("Edit", {"file_path": file}, 3),
        ("Grep", {"pattern": "def total"}, chance.randint(5, 120)),
        ("mcp__github__list_issues", {"state": "open"}, 900),
        ("mcp__postgres__query", {"sql": "select * from orders"}, 400),
        ("WebFetch", {"url": "https://example.com/changelog"}, 250),
    ]
    return chance.choices(choices, [8, 8, 5, 4, 1, 1, 1])[0]
