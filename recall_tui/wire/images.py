"""Describing an image by its type and size, so that its base64 is never counted as text."""

from __future__ import annotations

import base64
import struct
from contextlib import suppress
from typing import Any

_HEADER_CHARS = 2**18  # A JPEG's size comes after its metadata.
_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}


def describe_image(media_type: str, encoded: str) -> dict[str, Any]:
    """Give an image's type and size. Width and height are None where the data does not show them."""
    width = height = None
    with suppress(ValueError, IndexError, struct.error):
        width, height = _dimensions(base64.b64decode(encoded[:_HEADER_CHARS]))
    size = len(encoded) * 3 // 4 - encoded[-2:].count("=")
    return {"media_type": media_type, "bytes": max(size, 0), "width": width, "height": height}


def _dimensions(data: bytes) -> tuple[int, ...]:
    if data.startswith(b"\x89PNG"):
        return struct.unpack_from(">II", data, 16)
    if data.startswith(b"GIF8"):
        return struct.unpack_from("<HH", data, 6)
    if data.startswith(b"\xff\xd8"):
        at = 2
        while data[at + 1] not in _JPEG_FRAMES:
            at += 2 + struct.unpack_from(">H", data, at + 2)[0]
        return struct.unpack_from(">HH", data, at + 5)[::-1]
    raise ValueError("not a PNG, GIF or JPEG")
