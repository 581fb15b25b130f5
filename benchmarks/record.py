"""The HTTP recorder beside a direct connection: the time to a reply's first byte, and a conversation's size on disk."""

from __future__ import annotations

import json
import random
import re
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from uuid import uuid4

_CALLS, _TIMED = 200, 60
_PAUSE = 0.1  # Between timed calls, where a real model would take seconds.
_WORDS = re.findall(r"\S+", "".join(page.read_text() for page in sorted(Path(__file__).parents[1].glob("docs/*.md"))))


class _ScriptedModel(BaseHTTPRequestHandler):
    protocol_version, disable_nagle_algorithm = "HTTP/1.1", True

    def do_POST(self) -> None:
        size = len(self.rfile.read(int(self.headers["Content-Length"])))
        reply = {"id": f"msg_{uuid4().hex}", "type": "message", "role": "assistant", "stop_reason": "end_turn"}
        reply |= {"content": [{"type": "text", "text": "Noted."}]}
        body = json.dumps(reply | {"usage": {"input_tokens": size // 4, "output_tokens": 3}}).encode()
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_: Any) -> None:
        pass


def _conversation(calls: int) -> Iterator[bytes]:
    """Requests that grow by about 2.5 KB of shuffled words, which compress less well than prose."""
    words, messages = random.Random(0), []
    for _ in range(calls):
        messages.append({"role": "user", "content": " ".join(words.choices(_WORDS, k=400))})
        yield json.dumps({"model": "claude-sonnet-4-5", "max_tokens": 100, "messages": messages}).encode()
        messages.append({"role": "assistant", "content": [{"type": "text", "text": "Noted."}]})


@contextmanager
def _recorder(store: Path, upstream: int) -> Iterator[HTTPConnection]:
    command = [sys.executable, "-m", "recall_tui", "--store", store, "record", "--listen", "0"]
    with subprocess.Popen([*command, "--upstream", f"http://127.0.0.1:{upstream}"], stderr=subprocess.PIPE) as process:
        try:
            port = int(re.findall(rb":(\d+)", process.stderr.readline())[0])
            with closing(HTTPConnection("127.0.0.1", port)) as connection:
                yield connection
        finally:
            process.terminate()
            process.communicate()


def _first_byte_ms(connection: HTTPConnection, body: bytes) -> float:
    began = time.perf_counter()
    connection.request("POST", "/v1/messages", body, {"Content-Type": "application/json"})
    reply = connection.getresponse()
    reply.read(1)
    taken = time.perf_counter() - began
    reply.read()
    return taken * 1000


def _delay(store: Path, upstream: int) -> dict[str, Any]:
    bodies = [body for body in _conversation(_CALLS + 2 * _TIMED) if len(body) >= 500_000][:_TIMED]
    direct, proxied = [], []
    with _recorder(store, upstream) as recorder, closing(HTTPConnection("127.0.0.1", upstream)) as plain:
        for body in bodies:
            time.sleep(_PAUSE)
            direct.append(_first_byte_ms(plain, body))
            proxied.append(_first_byte_ms(recorder, body))
    before, after = statistics.median(direct), statistics.median(proxied)
    figures = {"direct_ms": before, "recorded_ms": after, "added_ms": after - before, "ratio": after / before}
    figures["added_at_best_ms"] = min(proxied) - min(direct)  # On a busy machine the medians are mostly its queue.
    return {"request_bytes": statistics.median_low(map(len, bodies))} | {k: round(v, 2) for k, v in figures.items()}


def _disk(store: Path, upstream: int) -> dict[str, Any]:
    with _recorder(store, upstream) as recorder:
        for body in _conversation(_CALLS):
            _first_byte_ms(recorder, body)
    size = sum(file.stat().st_size for file in store.rglob("*") if file.is_file())
    listed = subprocess.check_output([sys.executable, "-m", "recall_tui", "--store", store, "sessions", "--json"])
    calls = [session["stats"]["model_calls"] for session in json.loads(listed)["sessions"]]
    if calls != [_CALLS]:
        raise RuntimeError(f"The store should hold one session of {_CALLS} calls, and holds {calls}.")
    return {"last_request_bytes": len(body), "store_bytes": size, "ratio": round(size / len(body), 2)}


def run() -> dict[str, Any]:
    with ThreadingHTTPServer(("127.0.0.1", 0), _ScriptedModel) as model, tempfile.TemporaryDirectory() as scratch:
        threading.Thread(target=model.serve_forever, daemon=True).start()
        try:
            port = model.server_port
            return {"first_byte": _delay(Path(scratch, "delay"), port), "disk": _disk(Path(scratch, "disk"), port)}
        finally:
            model.shutdown()
