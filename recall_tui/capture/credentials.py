"""Leaving credentials out of the headers, addresses and errors that are stored or printed."""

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
_MAY_BE_KEY = re.compile(r"[^\s=;,]{6,}")


def safe_headers(headers: Iterable[tuple[str, str]]) -> dict[str, str]:
    named = {name.lower(): value for name, value in headers}
    return {name: value for name, value in named.items() if _KEPT.match(name)}


def safe_error(body: bytes, headers: Iterable[tuple[str, str]], query: Iterable[tuple[str, str]]) -> bytes:
    """Mask in an error whatever it repeats of the request's headers and query, but for what is known to be no key."""
    values = [value for name, value in headers if not _KEPT.match(name.lower())]
    values += [value for name, value in query if name not in _PARAMETERS]
    for word in sorted(_MAY_BE_KEY.findall(" ".join(values)), key=len, reverse=True):
        body = body.replace(word.encode(errors="replace"), b"***")
    return body


def safe_url(url: str) -> str:
    parts = urlsplit(url)
    query = "&".join(pair for pair in parts.query.split("&") if pair.partition("=")[0] in _PARAMETERS)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2], query=query, fragment="").geturl()
