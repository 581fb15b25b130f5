"""The logs in the agents' usual folders, listed without importing them."""

from __future__ import annotations

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import lru_cache
from pathlib import Path

from recall_tui.text import one_line, timestamp, well_formed

_PEEKED_LOGS = 200  # The newest; the rest are listed by file name.
_PEEKED_BYTES = 128_000
_STRING = r'("(?:[^"\\]|\\.)*")'
_FOLDER = re.compile(rf'"cwd":\s*{_STRING}')
_PROMPT = re.compile(
    rf'"(?:role|type)":\s*"user",\s*"content":\s*(?:\[\s*\{{(?:"type":\s*"\w*text",)?\s*"text":\s*)?{_STRING}'
)


@dataclass(frozen=True)
class FoundLog:
    path: Path
    format: str
    project: str
    title: str
    modified: str
    size: int


def find_logs() -> list[FoundLog]:
    """List the logs, newest first, without subagents' files, which are imported with their parents."""
    found = []
    for place, (modified, size, path, format) in enumerate(_usual_files()):
        project, title = _peek(path, min(size, _PEEKED_BYTES)) if place < _PEEKED_LOGS else ("", "")
        stamp = timestamp(datetime.fromtimestamp(modified, UTC))
        found.append(FoundLog(path, format, project, title or well_formed(path.stem), stamp, size))
    return found


def log_paths() -> list[Path]:
    """List the same logs without opening any."""
    return [path for _, _, path, _ in _usual_files()]


def _usual_files() -> list[tuple[float, int, Path, str]]:
    home = Path.home()
    claude, codex = (
        Path(os.environ.get(name) or home / default)
        for name, default in (("CLAUDE_CONFIG_DIR", ".claude"), ("CODEX_HOME", ".codex"))
    )
    pi = Path(os.environ.get("PI_CODING_AGENT_DIR") or home / ".pi" / "agent")
    shared_data = Path(os.environ.get("XDG_DATA_HOME") or home / ".local" / "share")
    places = (
        ("claude_code", claude / "projects", "*/*.jsonl"),
        ("codex", codex / "sessions", "*/*/*/rollout-*.jsonl"),
        ("codex", codex / "archived_sessions", "**/rollout-*.jsonl"),
        ("gemini", home / ".gemini" / "tmp", "*/chats/session-*.json*"),
        ("pi", pi / "sessions", "*/*.jsonl"),
        ("opencode", shared_data / "opencode", "opencode*.db"),
    )
    files = []
    for format, folder, pattern in places:
        for path in Path(os.path.realpath(folder.expanduser())).glob(pattern):
            with suppress(OSError):
                if (status := path.stat()).st_size and path.is_file():
                    files.append(
                        (status.st_mtime, status.st_size, path.resolve() if path.is_symlink() else path, format)
                    )
    return sorted(files, reverse=True)


@lru_cache(maxsize=2 * _PEEKED_LOGS)
def _peek(path: Path, size: int) -> tuple[str, str]:
    """Guess the project and the first prompt, to stand until the log is imported."""
    try:
        with path.open("rb") as file:
            start = file.read(size).decode(errors="replace")
        folder = _FOLDER.search(start)
        prompts = (json.loads(match[1]) for match in _PROMPT.finditer(start))
        prompt = next((text for text in prompts if not text.startswith(("<", "# AGENTS.md"))), "")
        return well_formed(json.loads(folder[1])) if folder else "", well_formed(one_line(prompt, 120))
    except (OSError, ValueError):
        return "", ""
