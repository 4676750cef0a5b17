"""Holds a model's requests to its alias's `rate_limit`, across all runs of this process."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from weakref import WeakKeyDictionary

from realm_grammar.diagnostics import RealmError
from realm_runtime.projects.aliases import RateLimit
from realm_runtime.workers.agent.aliases import Model
from realm_runtime.workers.endings import INTERRUPTION

_MINUTE = 61.0
"""The extra second allows for requests that the network brings closer together."""
_POLL_SECONDS = 0.25


class Pace:
    """Requests are spread evenly, as providers count within a minute too."""

    def __init__(self, limit: RateLimit) -> None:
        self._gap = _MINUTE / (limit.requests_per_minute or float("inf"))
        self._per_token = _MINUTE / (limit.tokens_per_minute or float("inf"))
        self._next_request = self._tokens_paid_off = 0.0
        self._lock = threading.Lock()
        self._queues = WeakKeyDictionary[asyncio.AbstractEventLoop, asyncio.Lock]()

    @asynccontextmanager
    async def turn(self, is_draining: Callable[[], bool]) -> AsyncIterator[None]:
        """The request is to be sent as the block ends."""
        async with self._queues.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
            while (wait := self._take()) > 0:
                if is_draining():
                    raise RealmError(INTERRUPTION)
                await asyncio.sleep(min(wait, _POLL_SECONDS))
            yield
            with self._lock:
                self._next_request = time.monotonic() + self._gap

    def spend(self, tokens: int) -> None:
        """Charge what a request may use, or the difference once its reply has told."""
        with self._lock:
            start = (
                max(self._tokens_paid_off, time.monotonic())
                if tokens > 0
                else self._tokens_paid_off
            )
            self._tokens_paid_off = start + tokens * self._per_token

    def _take(self) -> float:
        with self._lock:
            now = time.monotonic()
            if (wait := max(self._next_request, self._tokens_paid_off) - now) <= 0:
                self._next_request = now + self._gap
            return wait


_paces: dict[object, Pace] = {}


def pace_of(model: Model) -> Pace | None:
    if not (limit := model.alias.rate_limit):
        return None
    return _paces.setdefault((model.name, model.choice.base_url, limit), Pace(limit))
