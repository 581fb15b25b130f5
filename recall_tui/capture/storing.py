"""The process that stores exchanges. It reads the settings and then each exchange, and prints notes for the user."""

from __future__ import annotations

import pickle
import sys
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, suppress
from dataclasses import replace

import brotli
import zstandard

from recall_tui.capture.exchange import Exchange
from recall_tui.capture.recording import Recording
from recall_tui.errors import RecallError
from recall_tui.session.core import Core
from recall_tui.text import plural

# Each gives what it can of a stream that was cut.
_DECODERS: dict[str, Callable[[bytes], bytes]] = {
    "identity": bytes,
    "gzip": lambda data: zlib.decompressobj(zlib.MAX_WBITS | 16).decompress(data),
    "deflate": lambda data: zlib.decompressobj().decompress(data),
    "br": lambda data: brotli.Decompressor().process(data),
    "zstd": lambda data: zstandard.ZstdDecompressor().decompressobj(read_across_frames=True).decompress(data),
}


def main() -> None:
    settings = pickle.load(sys.stdin.buffer)
    try:
        with Core(settings) as core:
            recording = Recording(core)
            with closing(recording):
                _store_all(recording)
            for session in recording.sessions:
                _say(f"Recorded {session.id}")
            if not recording.sessions:
                _say("No call of a model was recorded.")
    except (RecallError, OSError) as error:
        _say(f"Recording stopped: {error}")


def _store_all(recording: Recording) -> None:
    failed = 0
    for exchange in _received():
        try:
            request = _decoded(exchange.request_body, exchange.request_headers)
            response = _decoded(exchange.response_body, exchange.response_headers)
            recording.add(replace(exchange, request_body=request, response_body=response))
        except Exception as error:  # Whatever is wrong with one, the next may be fine.
            failed += 1
            if failed == 1:
                cause = error if isinstance(error, RecallError) else type(error).__name__
                _say(f"A request to {exchange.url} went through, but was not stored: {cause}")
    if failed > 1:
        _say(f"In all, {plural(failed, 'request')} went through without being stored.")


def _received() -> Iterator[Exchange]:
    with suppress(EOFError, pickle.UnpicklingError):  # A proxy that is killed may leave half of one.
        while True:
            yield pickle.load(sys.stdin.buffer)


def _decoded(body: bytes, headers: Mapping[str, str]) -> bytes:
    for coding in reversed(headers.get("content-encoding", "").lower().replace(",", " ").split()):
        if coding not in _DECODERS:
            raise RecallError(f"its content encoding, {coding}, is not one that we read.")
        body = _DECODERS[coding](body)
    return body


def _say(note: str) -> None:
    with suppress(OSError):  # The proxy may be gone.
        print(note, flush=True)


if __name__ == "__main__":
    main()
