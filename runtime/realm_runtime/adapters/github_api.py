"""One repository through GitHub's REST API: its paths, pages and rate limits."""

import re
import time
from dataclasses import dataclass

from realm_grammar.values import Json
from realm_runtime.adapters.contract import Cancellation
from realm_runtime.adapters.errors import bad_reply
from realm_runtime.adapters.web import MAX_REPLY_BYTES, Reply, Site
from realm_runtime.codes import Code

_MAX_PAGES = 1000


@dataclass(slots=True)
class Repository:
    """Made for one call."""

    site: Site
    name: str
    signal: Cancellation
    key: str
    status: int = 200
    """Of the last reply."""
    warning: str | None = None

    async def request(self, method: str, path: str, body: Json = None, query: str = "") -> Json:
        reply = await self._send(method, path, self._url(path, query), body)
        return self.site.json(reply, self._describe(method, path))

    async def raw(self, path: str, query: str) -> bytes:
        url = self._url(path, query)
        return (await self._send("GET", path, url, accept="application/vnd.github.raw+json")).body

    async def pages(self, path: str) -> list[Json]:
        """The items of every page of a list."""
        url, what = self._url(path, "per_page=100"), self._describe("GET", path)
        items: list[Json] = []
        visited: set[str] = set()
        size = 0
        while url not in visited and len(visited) < _MAX_PAGES:
            visited.add(url)
            reply = await self._send("GET", path, url)
            if (size := size + len(reply.body)) > MAX_REPLY_BYTES:
                raise self.site.too_large()
            if not isinstance(page := self.site.json(reply, what), list):
                raise bad_reply(f"The reply to {what} is not a list. Check base_url.")
            items += page
            if reply.next_page is None:
                return items
            if not self.site.owns(url := self.site.resolve(url, reply.next_page)):
                raise bad_reply(f"The next page of {what} is on another host. Check base_url.")
        raise bad_reply(f"The pages of {what} do not come to an end. Check base_url.")

    async def _send(
        self, method: str, path: str, url: str, body: Json = None, accept: str | None = None
    ) -> Reply:
        # From GitHub a 302 means "send it there", not "done, see there".
        reply = await self.site.send(
            method, url, self.signal, body, key=self.key, accept=accept, repeat_after_302=True
        )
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
