"""The one server that a port of the recorder forwards to."""

from __future__ import annotations

from base64 import b64encode
from collections.abc import AsyncIterator
from contextlib import suppress
from urllib.request import getproxies, proxy_bypass

import httpx2

from recall_tui.errors import RecallError

LOOPBACK = "127.0.0.1"
Headers = list[tuple[bytes, bytes]]


class Upstream:
    def __init__(self, address: str) -> None:
        self._url = _checked(address)
        self.origin = f"{self._url.scheme}://{self._url.netloc.decode()}"
        self.prefix = self._url.raw_path.decode().partition("?")[0].rstrip("/")
        proxies, local = getproxies(), self._url.host in (LOOPBACK, "localhost", "::1")
        self._proxy = None
        if not (local or proxy_bypass(self._url.host)):
            self._proxy = proxies.get(self._url.scheme) or proxies.get("all")
        # A bare transport adds no header, keeps no cookie, follows no redirect and has no timeout.
        self._transport = httpx2.AsyncHTTPTransport(proxy=self._proxy, limits=httpx2.Limits(max_connections=None))

    def target(self, asked: str) -> str:
        """Put the upstream's path before a request's own, unless it is there, and the upstream's query after it."""
        path, mark, query = asked.partition("?")
        if not f"{path}/".startswith(f"{self.prefix}/"):
            path = self.prefix + path
        if own := self._url.query.decode():
            mark, query = "?", f"{query}&{own}" if query else own
        return path + mark + query

    async def send(
        self, method: str, target: str, headers: Headers, body: AsyncIterator[bytes] | None
    ) -> httpx2.Response:
        if self._url.userinfo and not any(name.lower() == b"authorization" for name, _ in headers):
            login = b64encode(f"{self._url.username}:{self._url.password}".encode())
            headers = [*headers, (b"Authorization", b"Basic " + login)]
        exact = {} if self._proxy else {"target": target.encode(errors="surrogateescape")}  # Not normalised.
        request = httpx2.Request(method, self.origin + target, headers=headers, content=body, extensions=exact)
        return await self._transport.handle_async_request(request)

    async def close(self) -> None:
        await self._transport.aclose()


def _checked(address: str) -> httpx2.URL:
    with suppress(httpx2.InvalidURL):
        url = httpx2.URL(address)
        if url.scheme in ("http", "https") and url.host:
            return url
    # The address is not repeated, since it may hold a key.
    raise RecallError("The model's address is not an http:// or https:// URL. Give one with --upstream.")
