"""Taking the content encoding off our copy of a body."""

from __future__ import annotations

import zlib
from collections.abc import Callable, Mapping

import brotli
import zstandard

from recall_tui.errors import RecallError

# Each gives what it can of a stream that was cut.
_DECODERS: dict[str, Callable[[bytes], bytes]] = {
    "identity": bytes,
    "gzip": lambda data: zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(data),
    "deflate": lambda data: zlib.decompressobj().decompress(data),
    "br": lambda data: brotli.Decompressor().process(data),
    "zstd": lambda data: zstandard.ZstdDecompressor().decompressobj(read_across_frames=True).decompress(data),
}


def decoded(body: bytes, headers: Mapping[str, str]) -> bytes:
    for coding in reversed(headers.get("content-encoding", "").lower().replace(",", " ").split()):
        if coding not in _DECODERS:
            raise RecallError(f"its content encoding, {coding}, is not one that we read.")
        try:
            body = _DECODERS[coding](body)
        except (zlib.error, brotli.error, zstandard.ZstdError):
            raise RecallError(f"its body is not the {coding} that it claims to be.") from None
    return body
