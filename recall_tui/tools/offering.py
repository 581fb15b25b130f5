"""Offering the extraction tools to a model that someone else's loop drives."""

from __future__ import annotations

import json
from collections.abc import Mapping
from typing import Any

from recall_tui.tools import extract
from recall_tui.window import Policy

_LEAST_PAGE = 200


def page_limit(policy: Policy) -> int:
    """Small enough that a page fits the window and is not itself offloaded."""
    threshold = policy.threshold if policy.threshold >= 0 else extract.PAGE_TOKENS
    return max(min(extract.PAGE_TOKENS, policy.budget // 4, threshold), _LEAST_PAGE)


def call(outputs: extract.Outputs, name: str, arguments: Mapping[str, Any] | str, limit: int) -> extract.Page:
    tools = {tool.name: tool for tool in extract.TOOLS}
    if name not in tools:
        return extract.Page(f"Error: there is no tool {name!r}. Use one of {', '.join(tools)}.", error=True)
    try:
        given = dict(json.loads(arguments) if isinstance(arguments, str) else arguments)
    except (ValueError, TypeError, RecursionError):
        return extract.Page("Error: the arguments must be a JSON object.", error=True)
    return tools[name].run(outputs, given, limit)
