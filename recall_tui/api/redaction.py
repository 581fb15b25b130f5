"""Masking the common shapes of keys and tokens. It cannot know every secret."""

from __future__ import annotations

import json
import re
from typing import Any

MASK = "[REDACTED]"

_TOKENS = re.compile(
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?:[\w\s+/=:,]|\\[nr]|-(?!----))*(?:-----END [A-Z ]*PRIVATE KEY-----)?"
    r"|(?:(?<![A-Za-z0-9])|(?<=\\[nrt]))(?:sk-[\w-]{16,}|[sr]k_(?:live|test)_\w{12,}|gh[pousr]_\w{20,}|github_pat_\w{20,}"
    r"|glpat-[\w-]{16,}|xox[abeprs]-[\w-]{10,}|(?:AKIA|ASIA)[0-9A-Z]{16}|AIza[\w-]{30,}|hf_\w{24,}|npm_\w{30,}"
    r"|pypi-[\w-]{30,}|eyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]{8,}"
    # Titles and previews are cut short, perhaps inside a key.
    r"|(?:sk-|[sr]k_|gh[pousr]_|github_pat_|glpat-|xox[abeprs]-|AKIA|ASIA|AIza|hf_|npm_|pypi-|eyJ)[\w.-]+(?=…))",
    re.ASCII,
)
_LABELLED = re.compile(
    r"((?:bearer|authorization\W{1,6}basic) )[\w.~+/=-]{12,}"
    r"|(://[^\s/:@\"]{1,64}:)[^\s/@\"\\]{1,128}(?=@)"
    r"|((?:api_?key|[_-]key|secret|token|password|passwd)\\?[\"']? ?[=:] ?\\?[\"']?)"
    r"(?=[\w.~+/!@#$%^&*-]{0,64}\d)[\w.~+/=!@#$%^&*-]{8,}",
    re.IGNORECASE | re.ASCII,
)


def redact(text: str) -> str:
    return _LABELLED.sub(lambda found: (found[1] or found[2] or found[3]) + MASK, _TOKENS.sub(MASK, text))


def redact_json(text: str) -> str:
    """Inside each string of a JSON text, so that it stays JSON."""

    def walk(value: Any, label: str = "") -> Any:
        if isinstance(value, dict):
            return {key: walk(item, f"{key}=") for key, item in value.items()}
        if isinstance(value, list):
            return [walk(item) for item in value]
        return redact(label + value).removeprefix(label) if isinstance(value, str) else value

    return json.dumps(walk(json.loads(text)))
