"""From a keystroke in the real workbench to its result, beside one run of the jq command."""

from __future__ import annotations

import asyncio
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path
from typing import Any

from textual import events

from benchmarks.generated import write_records
from benchmarks.measure import median_seconds
from recall_tui.config import load_settings
from recall_tui.session.core import Core
from tests.driving import running, settle, shows

FILTER = "{id, title, n: 1"


async def _keystrokes(core: Core, path: Path) -> list[float]:
    samples = []
    async with running(core, size=(160, 45), path=path) as pilot:
        await shows(pilot, "1,000 results")
        screen = pilot.app.screen
        screen.editor.focus()
        screen.editor.set_filter(FILTER + "}")
        await pilot.press("left")
        for digit in "234567890":
            await settle(pilot)
            before, drawn = screen.results.results, asyncio.Event()
            began = time.perf_counter()
            pilot.app.post_message(events.Key(digit, digit))
            while screen.results.results is before or len(screen.results.results) < 1_000:
                await asyncio.sleep(0.001)
            screen.call_after_refresh(drawn.set)
            await drawn.wait()
            samples.append(time.perf_counter() - began)
    return samples


def run() -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as scratch, Core(load_settings(scratch)) as core:
        path = write_records(Path(scratch, "records.jsonl"), 1_000)
        ours = statistics.median(asyncio.run(_keystrokes(core, path)))
        result = {"keystroke_to_all_results_drawn_ms": round(ours * 1000)}
        if jq := shutil.which("jq"):
            (theirs,) = median_seconds(lambda: subprocess.run([jq, "-c", FILTER + "}", path], capture_output=True))
            result |= {"jq_command_ms": round(theirs * 1000, 1), "ratio": round(ours / theirs, 1)}
        return result
