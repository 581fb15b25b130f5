"""Text to records. A shape is a reader in `_READERS`; what no reader takes is read as lines of text."""

from __future__ import annotations

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import orjson

from recall_tui.text import plural, runs, well_formed

MAX_DEPTH = 200

_DECODER = json.JSONDecoder()
_SPACE = re.compile(r"[ \t\r\n]*")
_LINE_BREAK = re.compile(r"[\r\n][ \t\r\n]*")  # Never inside a JSON string, where it would be escaped.
_LOOKS_LIKE_JSON = re.compile(r'\s*(?:\[\s*[\[{"]|\{\s*"|\[\s*-?\d+(?:\.\d+)?\s*,)')
_SURROGATE_HINT = re.compile(r"\\u[dD][89a-fA-F]")
_ESCAPE = re.compile(r"\\(?:\\|ud[89ab]\w\w\\ud[c-f]\w\w|(ud[89a-f]\w\w))", re.IGNORECASE)
_OUR_HEADER = re.compile(r'\{\s*"type"\s*:\s*"lro_header"')


@dataclass(frozen=True)
class Records:
    """Each of `lines` is one record as JSON. `document` is the whole input, where that is one JSON value."""

    shape: str
    lines: Sequence[str]
    notes: tuple[str, ...] = ()
    document: str | None = None


class _TooDeepError(Exception):
    pass


def read_records(text: str) -> Records:
    """The records in `text`, judged by its content alone. Number literals stay as they were written."""
    text = well_formed(text.removeprefix("\ufeff"))
    faults = []
    for reader in _READERS:
        try:
            if records := reader(text):
                return _readable_by_jq(records, text)
        except (_TooDeepError, RecursionError):
            return _text(text, f"Read as text: the JSON nests deeper than {MAX_DEPTH} levels.")
        except json.JSONDecodeError as error:
            faults.append(f"at line {error.lineno}, column {error.colno} ({error.msg.removesuffix(' at')})")
        except ValueError:
            faults.append("(a number has too many digits)")
    if faults and _LOOKS_LIKE_JSON.match(text):
        return _text(text, f"Read as text: it starts like JSON but is invalid {faults[0]}.")
    return _text(text)


def _array(text: str) -> Records | None:
    position = _skip_space(text, 0)
    if not text.startswith("[", position):
        return None
    lines: list[str] = []
    position = _skip_space(text, position + 1)
    while not text.startswith("]", position):
        if lines:
            if not text.startswith(",", position):
                raise json.JSONDecodeError("Expecting ',' or ']'", text, position)
            position = _skip_space(text, position + 1)
        line, position = _value(text, position, MAX_DEPTH - 1)
        lines.append(line)
    if (end := _skip_space(text, position + 1)) < len(text):
        raise json.JSONDecodeError("Extra data", text, end)
    return Records("array", lines, document=text)


def _sequence(text: str) -> Records | None:
    """One object, or objects and arrays one after another: clean JSONL, or what jq prints."""
    lines: list[str] = []
    position = _skip_space(text, 0)
    while position < len(text):
        if text[position] not in "{[":
            if lines:
                raise json.JSONDecodeError("Extra data", text, position)
            return None
        line, position = _value(text, position, MAX_DEPTH)
        lines.append(line)
    if len(lines) == 1 and not _OUR_HEADER.match(lines[0]):
        return Records("object", lines, document=text)
    return _jsonl(lines) if lines else None


def _mostly_jsonl(text: str) -> Records | None:
    """JSONL with a few lines of something else, such as a title or a half-written last line."""
    rows = [(number, row) for number, line in enumerate(text.split("\n"), 1) if (row := line.strip(" \t\r\ufeff"))]
    allowed = min(max(2, len(rows) // 10), len(rows) // 2)
    # Lines like these belong to one indented or broken array, whose other lines must not be dropped as noise.
    if not rows or rows[0][1] in ("[", "{") or sum(row[0] in "{[" for _, row in rows) * 2 < len(rows):
        return None
    lines, skipped = [], []
    for number, row in rows:
        if _is_one_value(row):
            lines.append(row)
        else:
            skipped.append(number)
            if len(skipped) > allowed:
                return None
    if not skipped:
        return _jsonl(lines)
    if not any(line.startswith("{") for line in lines) or _share_skipped(text, lines) > 0.75:
        return None
    spans = [str(first) if first == last else f"{first}-{last}" for first, last in runs(skipped)]
    where = ", ".join(spans[:8]) + (", …" if len(spans) > 8 else "")
    return _jsonl(lines, f"Skipped {plural(len(skipped), 'line')} of invalid JSON: line {where}.")


_READERS: tuple[Callable[[str], Records | None], ...] = (_array, _sequence, _mostly_jsonl)


def _jsonl(lines: list[str], *notes: str) -> Records:
    if _OUR_HEADER.match(lines[0]):
        return Records("jsonl", lines[1:], ("Skipped the lro_header on line 1.", *notes))
    return Records("jsonl", lines, notes)


def _text(text: str, *notes: str) -> Records:
    rows = text.removesuffix("\n").split("\n") if text else []
    lines = [orjson.dumps({"n": n, "text": row.removesuffix("\r")}).decode() for n, row in enumerate(rows, 1)]
    return Records("text", lines, notes)


def _share_skipped(text: str, kept: list[str]) -> float:
    return 1 - sum(map(len, kept)) / len(text)


def _skip_space(text: str, position: int) -> int:
    space = _SPACE.match(text, position)
    return space.end() if space else position


def _is_one_value(row: str) -> bool:
    try:
        return _value(row, 0, MAX_DEPTH)[1] == len(row)
    except ValueError:
        return False


def _value(text: str, start: int, max_depth: int) -> tuple[str, int]:
    """The value at `start`, verbatim but on one line, and where the next token starts."""
    value, end = _DECODER.raw_decode(text, start)
    line = text[start:end]
    if line.count("[") + line.count("{") > max_depth:
        _check_depth(value, max_depth)
    if "\n" in line or "\r" in line:
        line = _LINE_BREAK.sub("", line)
    return line, _skip_space(text, end)


def _check_depth(value: Any, max_depth: int) -> None:
    level = [value]
    for _ in range(max_depth):
        level = [child for item in level for child in _children(item) if isinstance(child, dict | list)]
        if not level:
            return
    raise _TooDeepError


def _children(value: Any) -> Iterator[Any]:
    return iter(value.values() if isinstance(value, dict) else value if isinstance(value, list) else ())


def _readable_by_jq(records: Records, text: str) -> Records:
    """jq rejects a whole file for one escaped half of a surrogate pair."""
    if not _SURROGATE_HINT.search(text):
        return records
    lone = next((escape for escape in _ESCAPE.finditer(text) if escape[1]), None)
    if lone is None:
        return records
    line = text.count("\n", 0, lone.start()) + 1
    return replace(
        records,
        lines=[_mend_escapes(line) for line in records.lines],
        notes=(*records.notes, f"Lone surrogates read as U+FFFD, the first on line {line}."),
        document=records.document and _mend_escapes(records.document),
    )


def _mend_escapes(text: str) -> str:
    return _ESCAPE.sub(lambda escape: "\\ufffd" if escape[1] else escape[0], text)
