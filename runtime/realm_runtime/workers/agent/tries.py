"""How often, and after what waits, an agent step tries a model or a tool server again."""

import asyncio
import random
import time
from dataclasses import replace

from realm_compiler.program.settings import Retry
from realm_grammar.diagnostics import RealmError
from realm_runtime.interpreter.retries import backoff_ms

_USUAL_RETRY = Retry(max_attempts=3, backoff="exponential", base_delay_ms=500)
_LONGEST_RETRY_AFTER_SECONDS = 60
_JITTER = 0.25


class Tries:
    """These are the tries of one request or call."""

    def __init__(self, retry: Retry | None) -> None:
        self._retry = retry or _USUAL_RETRY
        self._made = 0
        self._ends_at = time.monotonic() + (self._retry.total_timeout_seconds or float("inf"))

    @property
    def seconds_left(self) -> float:
        return self._ends_at - time.monotonic()

    async def wait_or_raise(self, error: RealmError, retry_after: float | None) -> None:
        """After a try that failed in a way that may pass."""
        retry, asked = self._retry, retry_after or 0
        self._made += 1
        if self._made >= retry.max_attempts:
            raise error
        jitter = random.uniform(1, 1 + _JITTER)
        own_ms = backoff_ms(retry, self._made) * jitter
        wait = max(asked * jitter, min(own_ms, retry.max_delay_ms or own_ms) / 1000)
        is_too_long = asked > _LONGEST_RETRY_AFTER_SECONDS and not retry.total_timeout_seconds
        if is_too_long or wait >= self.seconds_left:
            hint = f"It asks for a wait of {asked:.0f} seconds. Continue the run after that."
            raise RealmError(replace(error.diagnostic, hint=hint)) if asked else error
        await asyncio.sleep(wait)
