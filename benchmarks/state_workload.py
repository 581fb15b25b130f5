"""One agent's work, timed against any module that exports `Client`. It imports only the standard library.

Run as `python state_workload.py MODULE FOLDER`; it prints JSON.
"""

from __future__ import annotations

import json
import statistics
import sys
import time
from collections.abc import Callable, Iterable
from importlib import import_module
from pathlib import Path
from typing import Any

TURNS = 1_000
_BUDGET = 2_000
_OUTPUTS = 40
_OUTPUT_BYTES = 72_000


def small_turn(number: int) -> tuple[str, str]:
    text = f"Step {number}: the billing job handled batch {number * 13} in {number % 89} ms, and nothing needs a retry."
    return ("user", "assistant")[number % 2], text


def resume_once(client: Any, agent_id: str, newest: int) -> None:
    with client.resume(agent_id, token_budget=_BUDGET) as agent:
        if small_turn(newest)[1] not in agent.context.briefing:
            raise RuntimeError("The briefing lacks the newest turn.")


def _server_log(number: int) -> str:
    """No line is in two logs, so storing content once per hash gains nothing."""
    requests = range(number * 10_000, number * 10_000 + _OUTPUT_BYTES // 30)
    lines = (f"{n:07d} PUT /v2/invoices/{n * 6007 % 99989} 204 {n * 37 % 500} ms\n" for n in requests)
    return "".join(lines)[:_OUTPUT_BYTES]


def _source_code() -> list[str]:
    """Numbers are quicker to count than words, so text that has few is timed too."""
    modules = sorted((Path(__file__).parent.parent / "recall_tui").rglob("*.py"))
    text = "".join(path.read_text("ascii", "ignore") for path in modules)
    return [text[start : start + _OUTPUT_BYTES] for start in range(0, _OUTPUTS * 5_000, 5_000)]


def _timed(call: Callable[[Any], Any], inputs: Iterable[Any]) -> tuple[float, list[Any]]:
    """The median milliseconds of a call, and its results."""
    seconds, results = [], []
    for value in inputs:
        began = time.perf_counter()
        results.append(call(value))
        seconds.append(time.perf_counter() - began)
    return round(statistics.median(seconds) * 1000, 3), results


def _turns(client: Any) -> dict[str, float]:
    with client.resume("turns", token_budget=_BUDGET) as agent:
        write, _ = _timed(lambda turn: agent.record_turn(*turn), map(small_turn, range(1, TURNS + 1)))
        agent.update_working_state(goal="check the billing job")  # The peer resumes fastest with a current state.
    resume, _ = _timed(lambda _: resume_once(client, "turns", TURNS), range(9))
    return {"small_turn_ms": write, "resume_1000_turns_ms": resume}


def _outputs(client: Any, kind: str, texts: list[str]) -> dict[str, float]:
    with client.resume("outputs", token_budget=_BUDGET, output_threshold=500) as agent:
        write, turns = _timed(lambda text: agent.record_turn("tool", text, name="read_file"), texts)
        fetch, outputs = _timed(lambda turn: agent.fetch_output(turn.output_ref), turns)
    if [output.content for output in outputs] != texts:
        raise RuntimeError("An output came back changed.")
    return {f"72kb_{kind}_turn_ms": write, f"72kb_{kind}_fetch_ms": fetch}


def main(module: str, folder: str) -> None:
    results: dict[str, float] = {}
    workloads: dict[str, Callable[[Any], dict[str, float]]] = {
        "turns": _turns,
        "logs": lambda client: _outputs(client, "log", [_server_log(number) for number in range(_OUTPUTS)]),
        "code": lambda client: _outputs(client, "code", _source_code()),
    }
    for name, work in workloads.items():
        with import_module(module).Client(local_dir=str(Path(folder, name)), agent=True) as client:
            results |= work(client)
    print(json.dumps(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
