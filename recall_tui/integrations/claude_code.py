"""A PostToolUse hook. Claude Code ignores an updated output that lacks the tool's own shape, so only texts change."""

from __future__ import annotations

import re
from collections.abc import Collection
from pathlib import Path
from typing import Any

from recall_tui.config import Settings
from recall_tui.text import decode, to_bytes

Json = dict[str, Any]

_OUR_READ = re.compile(r"recall[-_]tui\b[^;&|\n]*\s(query|cat)\s|/[0-9a-f]{20}[\w.-]*\.jsonl?\b")


def hook_settings(command: str, tools: Collection[str]) -> Json:
    return {
        "hooks": {"PostToolUse": [{"matcher": "|".join(tools), "hooks": [{"type": "command", "command": command}]}]}
    }


def respond(payload: Json, settings: Settings, tools: Collection[str], program: str) -> Json | None:
    """None leaves the output alone. `program` is how the model's shell can start us."""
    tool, given, output = payload["tool_name"], payload["tool_input"], payload["tool_response"]
    if payload.get("hook_event_name", "PostToolUse") != "PostToolUse" or tool not in tools:
        return None
    if _OUR_READ.search(given.get("command") or given.get("file_path") or "") or output.get("isImage"):
        return None
    if tool == "Bash":
        texts = {name: output.get(name) or "" for name in ("stdout", "stderr")}
    elif output["type"] == "text" and not (given.get("offset") or given.get("limit")):  # A range was asked for as is.
        texts = {"content": output["file"]["content"]}
    else:
        return None
    level = settings.offload.level
    if saved := output.get("persistedOutputPath"):
        # Claude Code has cut stdout, and will show only its first 2,000 characters.
        texts["stdout"], level = _whole(Path(saved), texts["stdout"]), "compact" if level == "full" else level
    threshold = settings.offload.threshold_for(tool)
    if threshold < 0 or sum(len(to_bytes(text)) for text in texts.values()) <= threshold:
        return None
    if not (changed := _descriptors(payload, texts, settings, threshold, level, program)):
        return None
    if tool == "Read":
        changed = {"file": output["file"] | changed | {"numLines": changed["content"].count("\n") + 1}}
    return {"hookSpecificOutput": {"hookEventName": "PostToolUse", "updatedToolOutput": output | changed}}


def _whole(saved: Path, start: str) -> str:
    from recall_tui.checks import MAX_BYTES

    return decode(saved.read_bytes()) if saved.is_file() and saved.stat().st_size <= MAX_BYTES else start


def _descriptors(payload: Json, texts: dict[str, str], settings: Settings, most: int, level: str, program: str) -> Json:
    """For the largest texts, until the rest is within the threshold. Empty if any fails."""
    from recall_tui import tokens
    from recall_tui.records.log import PROXIED
    from recall_tui.session.core import Core
    from recall_tui.session.offloading import offload

    sizes = {name: tokens.count(text) for name, text in texts.items()}
    how = (
        f"Read it with Bash: {program} query REF 'FILTER' [--slurp] [--raw], where REF is the ref above and the jq "
        "filter runs on each record. For a recipe, give --recipe N [--param NAME=VALUE] instead of a filter."
    )
    changed: Json = {}
    while sum(sizes.values()) > most:
        name = max(sizes, key=sizes.__getitem__)
        with Core(settings) as core:
            owner = re.sub(r"[^A-Za-z0-9]", "", str(payload.get("session_id", "")))[:8]
            details = {"title": f"Offloaded from Claude Code {owner}", "project": str(payload.get("cwd", ""))}
            session = core.store.sessions.ensure(f"hook-{owner}", PROXIED, **details)
            limit = min(most, sizes.pop(name) - 1)
            result = offload(
                core, texts[name], tool=payload["tool_name"], threshold=limit, level=level, how=how, session=session
            )
        if not result.offloaded:
            return {}
        changed[name] = result.text
    return changed
