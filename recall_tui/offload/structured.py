"""Telling whether an MCP result's `structuredContent` adds anything to its text."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any


def is_repeated(structured: Any, texts: list[str]) -> bool:
    """Say whether the texts repeat the structured value: in one block, a block for each item, or unwrapped."""
    forms: list[Any] = ["\n".join(texts), texts]
    with suppress(ValueError, RecursionError):
        values = [json.loads(text) for text in texts]
        forms += [values, values[0]] if len(values) == 1 else [values]
    wrapped = list(structured.values()) if isinstance(structured, dict) and len(structured) == 1 else []
    return bool(texts) and any(value in forms for value in (structured, *wrapped))
