"""One repository through GitHub's REST API: its paths, pages and rate limits."""

import re
import time
from dataclasses import dataclass
from functools import partial

from realm_grammar.values import Json
from realm_runtime.adapters.contract import Cancellation
from realm_runtime.adapters.web import Reply, Site
from realm_runtime.codes import Code


@dataclass(slots=True)
class Repository:
    """One is made for each call."""

    site: Site
    name: str
    signal: Cancellation
    key: str
    status: int = 200
    """This is the status of the last reply."""
    warning: str | None = None

    async def request(self, method: str, path: str, body: Json = None, query: str = "") -> Json:
        reply = await self._send(method, path, self._url(path, query), body)
        what = self._describe(method, path)
        if reply.next_page is None:
            return self.site.json(reply, what)
        return await self.site.pages(reply, partial(self._send, "GET", path), what)

    async def raw(self, path: str, query: str) -> bytes:
        url = self._url(path, query)
        return (await self._send("GET", path, url, accept="application/vnd.github.raw+json")).body

    async def pages(self, path: str) -> list[Json]:
        """The items of every page of a list."""
        get = partial(self._send, "GET", path)
        first = await get(self._url(path, "per_page=100"))
        return await self.site.pages(first, get, self._describe("GET", path))

    async def _send(
        self, method: str, path: str, url: str, body: Json = None, accept: str | None = None
    ) -> Reply:
        reply = await self.site.send(method, url, self.signal, body, key=self.key, accept=accept)
        self.status = reply.status
        if reply.is_success:
            return reply
        code = Code.SERVICE_RATE_LIMITED if _is_rate_limited(reply) else None
        error = self.site.failure(reply, self._describe(method, path), code)
        if code and error.retry_after is None:
            error.retry_after = _seconds_to_reset(reply)
        raise error

    def _url(self, path: str, query: str) -> str:
        return self.site.url(f"repos/{self.name}/{path}", query)

    def _describe(self, method: str, path: str) -> str:
        return f"{method} repos/{self.name}/{path}"


def _is_spent(reply: Reply) -> bool:
    return reply.headers.get("x-ratelimit-remaining") == "0"


def _is_rate_limited(reply: Reply) -> bool:
    """GitHub uses 403 for a rate limit as well as for a missing permission."""
    says_so = _is_spent(reply) or "retry-after" in reply.headers or b"rate limit" in reply.body
    return reply.status == 429 or (reply.status == 403 and says_so)


def _seconds_to_reset(reply: Reply) -> float | None:
    reset = reply.headers.get("x-ratelimit-reset", "")
    if not _is_spent(reply) or not re.fullmatch(r"[0-9]{1,12}", reset):
        return None
    return max(int(reset) - time.time(), 0)
