"""Leaving credentials out of the headers and addresses that are stored or printed."""

from __future__ import annotations

import re
from collections.abc import Iterable
from fnmatch import translate
from urllib.parse import urlsplit

# A gateway may take its key under any name, so only what is known to hold none is kept.
_HEADERS = (
    "content-*", "user-agent", "originator", "retry-after", "*request-id", "*session[-_]id", "*thread-id",
    "anthropic-beta", "anthropic-version", "openai-beta", "openai-model", "x-app", "x-claude-code-*-id",
    "x-codex-turn-metadata", "x-codex-window-id", "x-openai-subagent", "x-stainless-retry-count",
)  # fmt: skip
_KEPT = re.compile("|".join(map(translate, _HEADERS)))
_PARAMETERS = ("alt", "beta", "api-version")


def safe_headers(headers: Iterable[tuple[str, str]]) -> dict[str, str]:
    named = {name.lower(): value for name, value in headers}
    return {name: value for name, value in named.items() if _KEPT.match(name)}


def safe_url(url: str) -> str:
    parts = urlsplit(url)
    query = "&".join(pair for pair in parts.query.split("&") if pair.partition("=")[0] in _PARAMETERS)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query=query, fragment="").geturl()
