"""Which files a tool call reads or edits. Data and logs do not count: they are queried, and seldom quoted."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Any

from recall_tui.toolcalls.arguments import PATCHED, PATH_KEYS, parsed, path_in, script_in, scripts_in_code
from recall_tui.toolcalls.commands import LONGEST, file_name, pipelines

_NEW_TEXT = re.compile(r"^(old|new)|content$|text$|^(edits|diff|patch)$", re.I)
_SEARCH = re.compile(r"pattern|query|regex|glob", re.I)
_PRINTERS = frozenset({"cat", "nl", "bat", "head", "tail", "sed", "awk", "Get-Content"})
_PATH = re.compile(r"(?!-|\d+$)[\w./\\:@~+\[\]() -]+")
_DATA = re.compile(r"\.(jsonl?|ndjson|[ct]sv|log|out|output|lock|txt|xml)$", re.I)
_HERE_DOCUMENT = re.compile(r"^(?=.*<<).*?\b(?:cat\b[^>\n]*>>?|tee(?: -a)? ) *[\"']?([^\s\"'<;&|]+)", re.M)


@dataclass(frozen=True, slots=True)
class FileUse:
    paths: tuple[str, ...] = ()
    edits: bool = False  # If so the files' text is in the call, and otherwise in its result.
    part: str = ""  # What chooses the lines, such as a range or a script. Empty for the whole of one file.


def file_use(text: str) -> FileUse:
    """Tell from a call's arguments what it does to files."""
    arguments = parsed(text)
    if path := path_in(arguments):
        return _by_path(path, arguments)
    scripts = [script_in(arguments)] if arguments else scripts_in_code(text)
    script = "\n".join(scripts)
    if written := PATCHED.findall(text) or _HERE_DOCUMENT.findall(script[:LONGEST]):
        return FileUse(_sources(written), edits=True, part="an edit")
    commands = [words for words in pipelines(script[:LONGEST]) if words and words[0] in _PRINTERS]
    if in_place := [words for words in commands if words[0] == "sed" and any(w.startswith("-i") for w in words)]:
        return FileUse(_sources(words[-1] for words in in_place), edits=True, part="an edit")
    printed = _sources(path for words in commands for path in _printed(words))
    return FileUse(printed, part=f"{arguments.get('workdir', '')} {script}") if printed else FileUse()


def _by_path(path: str, arguments: dict[str, Any]) -> FileUse:
    others = {key: value for key, value in arguments.items() if key not in PATH_KEYS and value is not None}
    if any(map(_NEW_TEXT.search, others)):
        return FileUse(_sources([path]), edits=True, part="" if others.keys() == {"content"} else "an edit")
    may_be_folder = "path" in arguments and "." not in file_name(path)[1:]
    if may_be_folder or any(map(_SEARCH.search, others)):
        return FileUse()
    return FileUse(_sources([path]), part=repr(others) if others else "")


def _printed(words: list[str]) -> Iterator[str]:
    operands = [word for word in words[1:] if not word.startswith("-")]
    return filter(_PATH.fullmatch, operands[1:] if words[0] in ("sed", "awk") else operands)


def _sources(paths: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(path for path in paths if not _DATA.search(path)))
