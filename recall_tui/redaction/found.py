"""What a rule finds."""

from __future__ import annotations

from enum import StrEnum
from typing import NamedTuple


class SecretKind(StrEnum):
    """What was found. Where two finds start together, the kind that is listed first names them."""

    PRIVATE_KEY = "private key"
    WEBHOOK = "webhook"
    COOKIE = "cookie"
    PASSWORD = "password"
    TOKEN = "token"
    USER = "user name"


class Found(NamedTuple):
    start: int
    end: int
    kind: SecretKind
    continued: bool = False  # A later line of a value, which is not counted again.
