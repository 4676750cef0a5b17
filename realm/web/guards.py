"""Checks that a request passes before anything acts on it."""

import asyncio
import hashlib
import hmac
import ipaddress
import socket
from collections.abc import AsyncIterator, Collection, Mapping
from contextlib import asynccontextmanager
from urllib.parse import urlsplit

from starlette.requests import ClientDisconnect, Request


class Refusal(Exception):
    """Ends a request with this status and `{"error": message}`."""

    def __init__(self, status: int, message: str, headers: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.status, self.message, self.headers = status, message, headers


def same_secret(offered: str, secret: str) -> bool:
    """In constant time. Comparing digests hides the secret's length too."""
    texts = (text.encode(errors="surrogatepass") for text in (offered, secret))
    return hmac.compare_digest(*(hashlib.sha256(text).digest() for text in texts))


def is_loopback(host: str) -> bool:
    address = _address(host)
    return address.is_loopback if address else host == "localhost"


class Hosts:
    """Keeps out web pages: those of other sites, and those that rebind a name to this address."""

    def __init__(self, bound_to: str, allowed: Collection[str] = ()) -> None:
        self._public = not is_loopback(bound_to)
        own = [socket.gethostname(), bound_to] if self._public else []
        self._names = {name.lower() for name in (*own, *allowed)}

    def check(self, request: Request) -> None:
        host = _host_of("//" + request.headers.get("host", ""))
        if not (self._is_ours(host) or (self._public and _address(host))):
            raise Refusal(421, "This Host is not allowed. Name it with --allowed-host.")
        origin = request.headers.get("origin")
        if origin is not None and not self._is_ours(_host_of(origin)) and _host_of(origin) != host:
            raise Refusal(403, "This Origin is not allowed.")

    def _is_ours(self, host: str) -> bool:
        return is_loopback(host) or host in self._names


async def read_body(request: Request, max_bytes: int, seconds: float = 30) -> bytes:
    body = bytearray()
    async with body_deadline(seconds):
        async for chunk in body_chunks(request, max_bytes):
            body += chunk
    return bytes(body)


async def body_chunks(request: Request, max_bytes: int) -> AsyncIterator[bytes]:
    size = 0
    async for chunk in request.stream():
        if (size := size + len(chunk)) > max_bytes:
            raise Refusal(413, f"The body is larger than the limit of {max_bytes} bytes.")
        yield chunk


@asynccontextmanager
async def body_deadline(seconds: float) -> AsyncIterator[asyncio.Timeout]:
    try:
        async with asyncio.timeout(seconds) as deadline:
            yield deadline
    except (TimeoutError, ClientDisconnect):
        raise Refusal(408, "The body did not arrive in time.", {"Connection": "close"}) from None


def _host_of(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""


def _address(host: str) -> ipaddress.IPv4Address | ipaddress.IPv6Address | None:
    try:
        return ipaddress.ip_address(host)
    except ValueError:
        return None
