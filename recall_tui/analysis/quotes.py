"""The old text that an edit quotes, found by the shape of a tool call's arguments and not by the tool's name."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from typing import Any

Quote = tuple[str, ...]
"""The lines of one edit's old text, without their indentation."""

_LEAST_LINE = 12  # A shorter line, such as a closing bracket, is in view whatever the policy.
_OLD_KEY = re.compile(r"old_?(str(ing)?|text|content|code)?", re.IGNORECASE)
_HUNK = re.compile(r"^(?:@@|\*\*\* Update File:).*\n((?:(?!--- \S.*\n\+\+\+ )(?:[ +-].*)?(?:\n|\Z))+)", re.MULTILINE)
_SEARCH_BLOCK = re.compile(r"^(?:<{5,}|-{5,}) SEARCH\n(.*?)^={5,}$", re.MULTILINE | re.DOTALL)
_SCRIPT_VARIABLE = re.compile(r"\bold\w* *= *r?('''|\"\"\")(.*?)\1", re.DOTALL)
_SED = re.compile(r"\bsed +-i[^\n]{0,40}?s([/|#])((?:\\.|(?!\1)[^\\\n])+)\1")
_PATCH_IN_CODE = re.compile(r'"\*\*\* Begin Patch\\n(?:\\.|[^"\\])*"')


def quotes_in(arguments: str) -> list[Quote]:
    try:
        olds = list(_old_texts(json.loads(arguments)))
    except (ValueError, RecursionError):  # Some tools take free text.
        olds = list(_old_texts(arguments))
    stripped = ([line.strip() for line in old.split("\n")] for old in olds)
    quotes = (tuple(line for line in lines if len(line) >= _LEAST_LINE) for lines in stripped)
    return list(dict.fromkeys(filter(None, quotes)))


def _old_texts(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield from _in_command(value.replace("\r\n", "\n"))
    elif isinstance(value, list):
        for item in value:
            yield from _old_texts(item)
    elif isinstance(value, dict):
        for key, item in value.items():
            is_old = _OLD_KEY.fullmatch(key) or (key in ("search", "find") and "replace" in value)
            yield from [item] if is_old and isinstance(item, str) else _old_texts(item)


def _in_command(text: str) -> Iterator[str]:
    """Yield what each hunk of a patch, search block or replacement in a script expects to find."""
    for literal in _PATCH_IN_CODE.findall(text):
        yield from map("\n".join, quotes_in(literal))
    for hunk in _HUNK.findall(text):
        yield "\n".join(line[1:] for line in hunk.split("\n") if not line.startswith("+"))
    yield from _SEARCH_BLOCK.findall(text)
    yield from (old for _, old in _SCRIPT_VARIABLE.findall(text))
    yield from (re.sub(r"\\(.)", r"\1", pattern.strip("^$")) for _, pattern in _SED.findall(text))
