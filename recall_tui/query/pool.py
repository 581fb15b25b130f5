"""Worker processes as their parent sees them, and the idle ones that are kept warm."""

from __future__ import annotations

import atexit
import json
import os
import subprocess
import sys
import threading
from collections.abc import Mapping
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from recall_tui import system
from recall_tui.errors import QueryError
from recall_tui.query import worker

WORKERS = 2
"""How many work on one query, and how many are kept idle."""

_READ_BYTES = 1 << 16


class Worker:
    """One process, used by one thread at a time."""

    def __init__(self) -> None:
        binding = find_spec("jq")
        if binding is None or binding.origin is None:
            raise QueryError("The jq package is missing. Reinstall recall-tui with its dependencies.")
        folders = [Path(binding.origin).parent, Path(__file__).parents[2]]
        their_end, self._lifeline = os.pipe()
        try:
            self._process = subprocess.Popen(
                [sys.executable, "-I", "-S", worker.__file__, str(their_end), *folders],
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=subprocess.PIPE,
                pass_fds=[their_end],
                env={},  # Filters come from models and can read $ENV. Without HOME, jq does not load ~/.jq either.
                start_new_session=True,  # Out of reach of the terminal's Ctrl+C.
            )
        except OSError:
            os.close(self._lifeline)
            raise
        finally:
            os.close(their_end)
        assert self._process.stdin and self._process.stdout and self._process.stderr
        self._jobs, self._replies, self._complaints = self._process.stdin, self._process.stdout, self._process.stderr

    @property
    def alive(self) -> bool:
        return self._process.poll() is None

    def fileno(self) -> int:
        return self._replies.fileno()

    def send(self, job: Mapping[str, Any]) -> None:
        with suppress(BrokenPipeError):  # The next read finds that it died, and why.
            self._jobs.write(json.dumps(job).encode() + b"\n")
            self._jobs.flush()

    def read(self) -> bytes:
        """What it has written so far; nothing if it died."""
        return os.read(self.fileno(), _READ_BYTES)

    def cause_of_death(self) -> tuple[int, str]:
        """Its exit status and the last line that it wrote to stderr."""
        complaints = self._complaints.read().decode(errors="replace")
        return self._process.wait(), complaints.strip().rpartition("\n")[2]

    def kill(self) -> None:
        if self.alive:
            system.kill_group(self._process.pid)
        self._process.wait()
        os.close(self._lifeline)
        for pipe in (self._jobs, self._replies, self._complaints):
            with suppress(BrokenPipeError):
                pipe.close()


# Reentrant, because collecting an abandoned query's generator gives its workers back, and that can happen anywhere.
_lock = threading.RLock()
_idle: list[Worker] = []
_keep_warm = threading.Event()


def warm() -> None:
    """Start workers without waiting for them, and from now on replace those that are killed."""
    _keep_warm.set()
    with _lock, suppress(OSError, QueryError):  # The first query will say what is wrong.
        while len(_idle) < WORKERS:
            _idle.append(Worker())


def shutdown() -> None:
    """End the idle workers. A later query starts new ones."""
    _keep_warm.clear()
    with _lock:
        while _idle:
            _idle.pop().kill()


def take() -> Worker:
    with _lock:
        while _idle:
            oldest = _idle.pop(0)
            if oldest.alive:
                return oldest
            oldest.kill()
    return Worker()


def give_back(used: Worker, *, reusable: bool) -> None:
    with _lock:
        if reusable and len(_idle) < WORKERS:
            _idle.append(used)
            return
    used.kill()
    if _keep_warm.is_set():
        warm()


atexit.register(shutdown)
