"""Write the sample data: `python sample_data/generate.py [FOLDER]`. It is all invented, and the same on every run."""

from __future__ import annotations

import json
import random
import sys
import uuid
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Any

from recall_tui import tokens

START = datetime(2026, 3, 9, 9, 0, tzinfo=UTC)

# ---- memories.json

SERVICES = ("catalog", "search", "payments", "shipping", "accounts", "inventory", "gateway", "mailer")
NOTES = (
    ("decisions", "semantic", "caching", "Cache {s} reads for {n} seconds",
     "Most {s} reads repeat within a minute, so we cache them for {n} seconds. Writes delete the key instead of "
     "updating it, because two writers once raced and left a stale value. The hit rate settled near {p}%."),
    ("decisions", "semantic", "api", "Page {s} lists by cursor, {n} rows at a time",
     "Offset paging in {s} skipped rows when items were added between requests. Lists now take an opaque cursor and "
     "return {n} rows. About {p}% of clients have moved, and the old parameter stays until the rest do."),
    ("runbooks", "procedural", "deploy", "Roll back {s} within {n} minutes",
     "Pause the {s} rollout, pin the previous image and watch the error rate for {n} minutes. Leave migrations in "
     "place, since each one works with the release before it. Resume only when {p}% of the pods are healthy."),
    ("runbooks", "procedural", "queue", "Drain a {s} backlog in batches of {n}",
     "First look for a message that keeps failing and move it to the dead letter queue. Then add {s} workers and "
     "replay in batches of {n}. Stop adding workers when the database passes {p}% CPU, or retries make it worse."),
    ("incidents", "episodic", "database", "Table lock stalled {s} for {n} minutes",
     "A migration built an index on the largest {s} table and held its lock for {n} minutes. Roughly {p}% of writes "
     "timed out. Indexes are now built concurrently, and every migration sets a short lock timeout."),
    ("incidents", "episodic", "memory", "Workers of {s} restarted {n} times overnight",
     "The nightly {s} export loaded every row at once and its workers were killed {n} times. Streaming the rows cut "
     "peak memory by {p}%. The export now has its own pool, so it cannot starve customer requests."),
    ("patterns", "semantic", "retries", "Cap {s} retry delays at {n} seconds",
     "Callers of {s} retry with jittered backoff, capped at {n} seconds, and only with an idempotency key. In a load "
     "test this removed {p}% of duplicate work. Validation errors are never retried, as they cannot succeed."),
    ("learnings", "episodic", "testing", "Frozen clock fixed {n} flaky {s} tests",
     "We traced {n} flaky {s} tests to fixtures that read the real clock around midnight. Passing in a frozen clock "
     "fixed them, and reruns in CI fell by {p}%. New code takes the clock as an argument for this reason."),
)  # fmt: skip
FOLLOW_UPS = (
    "Review this after the next traffic peak.",
    "The service dashboard has a panel for it.",
    "Confirmed on staging with replayed traffic.",
    "The on-call guide links to this note.",
)
CHECKOUT = (
    ("Checkout returned 503 when the connection pool ran dry", "database",
     "Checkout held a database connection while it waited for the payment provider. When the provider slowed, all 20 "
     "connections were taken and new orders got 503 for 14 minutes. The connection is now released before the charge, "
     "and pool use has an alert."),
    ("Retried checkout charged 31 cards twice", "retries",
     "The gateway retried checkout after a timeout although the first charge had gone through, so 31 cards were "
     "charged twice. All were refunded that day. Every charge now carries an idempotency key made from the cart, and a "
     "test replays the timeout."),
    ("Checkout totals were a cent off with coupons", "rounding",
     "Discounts were rounded on each line at checkout but once per order on invoices, so some totals differed by a "
     "cent and the provider refused to capture them. Both now round once per order, half up, through the same helper "
     "in the pricing module."),
    ("Expired certificate stopped checkout for 22 minutes", "tls",
     "The client certificate for the payment provider expired on a Sunday and every checkout failed for 22 minutes. "
     "Its reminder had gone to a closed mailbox. Renewal is now automatic, and the on-call engineer is paged two weeks "
     "before any certificate expires."),
    ("Checkout oversold stock during a flash sale", "locking",
     "Checkout read the stock level and lowered it in separate statements, so parallel orders sold 58 units that we "
     "did not have. The reservation is now one conditional update, and a load test with parallel buyers runs before "
     "every planned sale."),
)  # fmt: skip


def memories(rng: random.Random) -> str:
    notes = [("incidents/checkout", "episodic", [tag, "checkout"], title, text) for title, tag, text in CHECKOUT]
    while len(notes) < 247:
        group, kind, tag, title, text = rng.choice(NOTES)
        facts = {"s": rng.choice(SERVICES), "n": rng.randrange(5, 60), "p": rng.randrange(55, 96)}
        content = f"{text.format(**facts)} {rng.choice(FOLLOW_UPS)}"
        if title.format(**facts) not in (note[3] for note in notes):
            notes.append((f"{group}/{facts['s']}", kind, [tag, str(facts["s"])], title.format(**facts), content))
    rng.shuffle(notes)
    records = [
        {
            "id": f"mem-{number:04}",
            "title": title,
            "namespace": namespace,
            "memory_type": kind,
            "tags": tags,
            "created": f"{START - timedelta(minutes=rng.randrange(500_000)):%Y-%m-%dT%H:%M:%SZ}",
            "content": content,
            "provenance": {
                "source": rng.choice(("postmortem", "code review", "design note", "agent run")),
                "ticket": f"SHOP-{rng.randrange(1000, 4000)}",
                "confidence": rng.randrange(55, 100) / 100,
            },
        }
        for number, (namespace, kind, tags, title, content) in enumerate(notes, 1)
    ]
    return "[\n" + ",\n".join(map(json.dumps, records)) + "\n]\n"


# ---- access.log

ROUTES = (
    "GET /api/products",
    "GET /api/search",
    "GET /api/cart",
    "POST /api/cart",
    "POST /api/checkout",
    "GET /health",
)


def access_log(rng: random.Random) -> str:
    lines, moment = [], START
    slow = rng.sample(range(1100), 6)
    for number in range(2000):
        moment += timedelta(milliseconds=rng.randrange(100, 3000))
        route = rng.choices(ROUTES, (8, 5, 4, 2, 1, 1))[0]
        status, ms = rng.choices((200, 304, 404), (94, 4, 2))[0], int(rng.lognormvariate(3.6, 0.6))
        if 1240 <= number < 1340 and rng.random() < 0.45:
            route, status, ms = "POST /api/checkout", rng.choice((502, 503, 503, 503)), rng.randrange(200, 900)
        elif number in slow:
            route, status, ms = "GET /api/search", 200, rng.randrange(3000, 9000)
        lines.append(f"{moment:%Y-%m-%dT%H:%M:%SZ} {route} {status} {ms}ms\n")
    return "".join(lines)


# ---- session.jsonl

ROOT = "/home/dev/shop"
UNLOGGED_TOKENS = 14_200  # The system prompt and tool schemas, which Claude Code does not log.
NOUNS = ("line", "coupon", "refund", "invoice", "bundle", "voucher", "deposit", "surcharge", "credit", "fee")
VERBS = ("apply", "validate", "split", "merge", "convert", "reserve", "settle", "prorate")
Use = tuple[str, dict[str, Any], str]  # A tool's name, its input and its result.


class Transcript:
    """One thread of a Claude Code log, with usage that follows from what was in each prompt."""

    def __init__(self, rng: random.Random, rows: list[dict[str, Any]], now: datetime, agent: str = "") -> None:
        self.rng, self.rows, self.now, self.agent = rng, rows, now, agent
        self.parent: str | None = None
        self.size, self.cached = UNLOGGED_TOKENS, 0

    def row(self, kind: str, **fields: Any) -> None:
        self.now += timedelta(seconds=self.rng.randrange(1, 9))
        row_id = str(uuid.UUID(int=self.rng.getrandbits(128), version=4))
        links = {"uuid": row_id, "parentUuid": self.parent, "isSidechain": bool(self.agent)}
        place = {"sessionId": "sample-shop", "cwd": ROOT, "timestamp": f"{self.now:%Y-%m-%dT%H:%M:%S}.000Z"}
        self.rows.append({"type": kind, **links, **place, **({"agentId": self.agent} if self.agent else {}), **fields})
        self.parent = row_id

    def user(self, text: str, **fields: Any) -> None:
        self.row("user", message={"role": "user", "content": text}, **fields)
        self.size += tokens.count(text)

    def reply(self, text: str, *uses: Use) -> list[str]:
        ids = [f"toolu_{self.rng.getrandbits(64):016x}" for _ in uses]
        blocks: list[dict[str, Any]] = [{"type": "text", "text": text}] if text else []
        blocks += [{"type": "tool_use", "id": i, "name": u[0], "input": u[1]} for i, u in zip(ids, uses, strict=True)]
        output = tokens.count(text) + sum(tokens.count(json.dumps(use[1])) for use in uses)
        usage = {
            "input_tokens": 3,
            "cache_read_input_tokens": self.cached,
            "cache_creation_input_tokens": self.size - self.cached - 3,
            "output_tokens": output,
        }
        message = {"id": f"msg_{self.rng.getrandbits(64):016x}", "role": "assistant", "model": "claude-sonnet-4-5"}
        for block in blocks:
            self.row("assistant", message={**message, "content": [block], "usage": usage})
        self.cached, self.size = self.size - 3, self.size + output
        return ids

    def result(self, use_id: str, text: str, **fields: Any) -> None:
        block = {
            "type": "tool_result",
            "tool_use_id": use_id,
            "content": text,
            "is_error": text.startswith("Exit code"),
        }
        self.row("user", message={"role": "user", "content": [block]}, **fields)
        self.size += tokens.count(text)

    def step(self, text: str, *uses: Use) -> None:
        for use_id, use in zip(self.reply(text, *uses), uses, strict=True):
            self.result(use_id, use[2])

    def compact(self, summary: str) -> None:
        before, self.parent = self.parent, None
        facts = {"trigger": "manual", "preTokens": self.size}
        self.row("system", subtype="compact_boundary", logicalParentUuid=before, compactMetadata=facts)
        self.size = self.cached = UNLOGGED_TOKENS
        self.user(summary, isCompactSummary=True)


def module(rng: random.Random, name: str, functions: int, special: str = "") -> str:
    parts = [
        f'"""The shop\'s {name} rules."""\n\nfrom decimal import Decimal\n\nfrom shop import audit, errors, money\n'
    ]
    for verb, noun in rng.sample([(verb, noun) for verb in VERBS for noun in NOUNS], functions):
        field = rng.choice(("net_amount", "gross_amount", "unit_price", "balance"))
        parts.append(
            f"def {verb}_{name}_{noun}(order, {noun}, *, limit={rng.randrange(2, 50)}):\n"
            f'    """{verb.capitalize()} one {noun} of an open order and return its amount."""\n'
            f"    if len(order.{noun}s) > limit:\n"
            f'        raise errors.LimitExceeded("{noun}", limit)\n'
            f'    amount = {noun}.{field} * Decimal("0.{rng.randrange(10, 99)}")\n'
            f'    audit.record("{name}.{verb}", order.id, amount)\n'
            f"    return money.in_currency(amount, order.currency)\n"
        )
    if special:
        parts.insert(len(parts) * 2 // 3, special + "\n")
    return "\n\n".join(parts)


class Shop:
    """A made-up repository, and the tools that work on it."""

    def __init__(self, rng: random.Random) -> None:
        plan = {
            "checkout": (30, "def checkout_total(order):\n    return sum(discounted_line(x) for x in order.lines)"),
            "pricing": (72, "def discounted_line(line):\n    return round(line.price * (1 - line.discount_rate), 2)"),
            "money": (8, "def quantize_cents(amount):\n    return amount.quantize(CENT, ROUND_HALF_UP)"),
            "invoices": (26, "def invoice_total(order):\n    return money.quantize_cents(order.exact_total)"),
            "refunds": (22, "def refund_total(lines):\n    return sum(discounted_line(x) for x in lines)"),
            "payments": (28, "def capture_payment(order):\n    return provider.capture(float(checkout_total(order)))"),
            "cart": (18, "def cart_preview(cart):\n    return checkout_total(cart.as_order())"),
            "coupons": (20, ""),
            "tax": (16, ""),
            "reports": (24, "def daily_revenue(orders):\n    return round(sum(o.total for o in orders), 2)"),
        }
        self.files = {name: module(rng, name, *spec) for name, spec in plan.items()}
        self.tests = [f"tests/test_{n}.py::test_{v}_{x}" for n in plan for v in VERBS[:4] for x in NOUNS[:4]]
        orders = []
        for number in range(180):
            cents, off = rng.randrange(900, 40_000), number % 23 == 7
            orders.append(
                {
                    "order_id": f"ord_{70_100 + number}",
                    "status": "capture_failed" if off else "paid",
                    "coupon": "SPRING15" if off else rng.choice((None, None, "WELCOME10")),
                    "lines": rng.randrange(3 if off else 1, 8),
                    "checkout_cents": cents + off,
                    "invoice_cents": cents,
                }
            )
        self.orders = json.dumps(orders, indent=1)

    def read(self, name: str) -> Use:
        numbered = "\n".join(f"{n:6}→{line}" for n, line in enumerate(self.files[name].splitlines(), 1))
        return "Read", {"file_path": f"{ROOT}/shop/{name}.py"}, numbered

    def grep(self, word: str) -> Use:
        lines = ((name, *found) for name, text in self.files.items() for found in enumerate(text.splitlines(), 1))
        hits = "\n".join(f"shop/{name}.py:{number}:{line}" for name, number, line in lines if word in line)
        return "Grep", {"pattern": word.replace("(", r"\("), "output_mode": "content"}, hits or "No matches found"

    def edit(self, name: str, old: str, new: str) -> Use:
        self.files[name] = self.files[name].replace(old, new)
        path = f"{ROOT}/shop/{name}.py"
        return "Edit", {"file_path": path, "old_string": old, "new_string": new}, f"The file {path} has been updated."

    def pytest(self, only: str = "", failure: str = "") -> Use:
        chosen = [f"{test} PASSED" for test in self.tests if only in test]
        end = f"FAILED {failure}\n1 failed, {len(chosen)} passed" if failure else f"{len(chosen) + 1} passed"
        text = ("Exit code 1\n" if failure else "") + "\n".join([*chosen, end])
        return bash(f"pytest -v tests/{only}.py" if only else "pytest -v", text)


def bash(command: str, output: str) -> Use:
    return "Bash", {"command": command}, output


def investigate(log: Transcript, shop: Shop) -> None:
    failure = "tests/test_checkout.py::test_total_matches_invoice - Decimal('50.98') != Decimal('50.97')"
    log.user("Some orders with a coupon fail at payment capture: the total is a cent off. Find out why and fix it.")
    log.step("I'll start with the layout.", bash("ls shop", "\n".join(f"{name}.py" for name in sorted(shop.files))))
    log.step("", shop.pytest(failure=failure))
    log.step("One test shows the same cent. I'll read both totals.", shop.read("checkout"), shop.read("invoices"))
    log.step("", shop.grep("discounted_line"))
    log.step("", shop.read("pricing"))
    log.step("Each line is rounded. Do real orders agree?", bash("python -m shop.export --json", shop.orders))
    log.step("Every failed capture used SPRING15.", bash("python -m shop.show ord_70107", "checkout - invoice = 0.01"))
    log.step("", shop.read("coupons"))
    log.step("", shop.read("money"))
    prompt = "List every place in shop/ that rounds money or depends on discounted_line. Change nothing."
    task = {"description": "Find all rounding", "subagent_type": "Explore", "prompt": prompt}
    (task_id,) = log.reply("Before changing it, I want to know what else rounds.", ("Task", task, ""))
    agent = Transcript(log.rng, log.rows, log.now, "a7c41e9")
    agent.user(prompt)
    agent.step("", shop.grep("round("), shop.grep("discounted_line"))
    for name in ("refunds", "reports", "payments", "tax"):
        agent.step("", shop.read(name))
    answer = (
        "refund_total in shop/refunds.py sums discounted_line, as checkout does. daily_revenue in shop/reports.py "
        "calls round(). capture_payment in shop/payments.py turns the total into a float. Tax does not round."
    )
    agent.reply(answer)
    log.now = agent.now
    log.result(task_id, answer, toolUseResult={"agentId": agent.agent})


def fix(log: Transcript, shop: Shop) -> None:
    exact, summed = "line.price * (1 - line.discount_rate)", "sum(discounted_line(x) for x in order.lines)"
    log.step("Lines should stay exact.", shop.edit("pricing", f"round({exact}, 2)", exact))
    log.step("The order is rounded once.", shop.edit("checkout", summed, f"money.quantize_cents({summed})"))
    log.step("", shop.pytest("test_checkout"))
    refused = bash("make integration", "Exit code 2\nOperationalError: connection to localhost:5433 refused")
    for remark in ("Now the integration tests.", "The database may still be starting.", "Once more."):
        log.step(remark, refused)
    log.step("It is not running at all.", bash("docker compose config --services", "shop_test_db\nshop_cache"))
    log.step("", bash("docker compose up -d --wait shop_test_db", "Container shop_test_db  Healthy"))
    log.step("", bash("make integration", "24 passed in 11.80s"))
    log.reply("Checkout rounded each line, and invoices rounded the order once. Both now round once.")
    log.now, log.cached = log.now + timedelta(minutes=70), 0  # The prompt cache expires while the user is away.
    log.user("Back from lunch. Do refunds have the same problem?")
    log.step("I'll check.", shop.read("refunds"))
    log.step("", shop.read("pricing"))
    summed = "sum(discounted_line(x) for x in lines)"
    log.step("They do.", shop.edit("refunds", summed, f"money.quantize_cents({summed})"))
    log.step("", shop.pytest("test_refunds"))
    log.reply("Refunds had it too, and now use quantize_cents.")


def finish(log: Transcript, shop: Shop) -> None:
    log.compact(
        "Summary of the conversation so far: coupon orders were a cent off because discounted_line in shop/pricing.py "
        "rounded each line. It is now exact, and checkout_total and refund_total round once with quantize_cents. "
        "Tests pass. Still open: shop/payments.py uses a float, and shop/reports.py calls round()."
    )
    log.user("Finish the two open items, then run everything.")
    log.step("I need checkout's code again.", shop.read("checkout"))
    log.step("", shop.read("payments"), shop.read("reports"))
    log.step("", shop.edit("payments", "float(checkout_total(order))", "checkout_total(order)"))
    revenue = "sum(o.total for o in orders)"
    log.step("", shop.edit("reports", f"round({revenue}, 2)", f"money.quantize_cents({revenue})"))
    log.step("", shop.grep("round("), shop.grep("checkout_total"))
    log.step("The cart shows this total too.", shop.read("cart"))
    log.step("", shop.pytest())
    log.step("", bash("make integration", "24 passed in 11.42s"))
    changed = ("checkout", "payments", "pricing", "refunds", "reports")
    log.step("", bash("git status --short", "\n".join(f" M shop/{name}.py" for name in changed)))
    log.reply("Money is now rounded in one place, once per order. Five files changed, and all tests pass.")


def session(rng: random.Random) -> str:
    title = {"type": "ai-title", "aiTitle": "Generated sample: totals that are a cent off", "sessionId": "sample-shop"}
    log, shop = Transcript(rng, [title], START + timedelta(hours=3)), Shop(rng)
    for part in (investigate, fix, finish):
        part(log, shop)
    return "".join(json.dumps(row, ensure_ascii=False, separators=(",", ":")) + "\n" for row in log.rows)


def main(folder: Path) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, make in (("memories.json", memories), ("access.log", access_log), ("session.jsonl", session)):
        (folder / name).write_bytes(make(random.Random(name)).encode())


if __name__ == "__main__":
    main(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parent)
