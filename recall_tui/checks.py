"""Checks on the arguments of the public API, and on the size of content."""

from __future__ import annotations

import re
from collections.abc import Collection

from recall_tui.errors import RecallError
from recall_tui.text import one_line, to_bytes

MAX_BYTES = 256 * 2**20

_NAME = re.compile(r"[A-Za-z0-9._-]{1,128}")


def name(value: object, what: str) -> str:
    if not isinstance(value, str) or not _NAME.fullmatch(value):
        raise RecallError(f"{what} must be 1 to 128 characters of A-Z a-z 0-9 . _ -, not {_shown(value)}.")
    return value


def text(value: object, what: str, max_bytes: int | None = None) -> str:
    if not isinstance(value, str):
        raise RecallError(f"{what} must be a str, not {type(value).__name__}.")
    if max_bytes is not None and len(to_bytes(value)) > max_bytes:
        raise RecallError(f"{what} is over its limit of {max_bytes:,} bytes.")
    return value


def optional_text(value: object, what: str, max_bytes: int | None = None) -> str:
    return "" if value is None else text(value, what, max_bytes)


def choice(value: object, what: str, allowed: Collection[str]) -> str:
    if not isinstance(value, str) or value not in allowed:
        raise RecallError(f"{what} must be one of {', '.join(allowed)}, not {_shown(value)}.")
    return value


def integer(value: object, what: str, default: int = 0, *, signed: bool = False) -> int:
    """`value`, or `default` for None and 0."""
    if value is None:
        return default
    if not isinstance(value, int) or isinstance(value, bool) or abs(value) >= 2**62 or (value < 0 and not signed):
        raise RecallError(f"{what} must be a whole number{'' if signed else ', 0 or more'}, not {_shown(value)}.")
    return value or default


def check_size(size: int, what: str = "The content") -> None:
    if size > MAX_BYTES:
        raise RecallError(f"{what} has {size:,} bytes, over the limit of {MAX_BYTES >> 20} MiB. Split it up.")


def _shown(value: object) -> str:
    return one_line(repr(value), 60)
