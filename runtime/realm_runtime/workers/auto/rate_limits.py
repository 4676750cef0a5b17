"""A service's `rate_limit`: how fast calls may start, and how long to wait after a 429."""

import threading
import time
from collections.abc import Callable

import anyio

from realm_compiler.program.plan import RateLimit, Service
from realm_runtime.adapters.contract import Cancellation, StepError
from realm_runtime.adapters.errors import stop_if_cancelled

_CANCELLATION_POLL_SECONDS = 0.25


class TokenBucket:
    """Shared between threads and event loops, so it never waits while it holds its lock."""

    def __init__(
        self, rate: float, burst: float | None, clock: Callable[[], float] = time.monotonic
    ) -> None:
        self._rate, self._clock = rate, clock
        self._tokens = self._capacity = max(1.0, rate if burst is None else burst)
        self._filled_at = clock()
        self._lock = threading.Lock()

    def take(self) -> float:
        """Take a token and return 0, or return the seconds until there is one."""
        with self._lock:
            now = self._clock()
            self._tokens = min(self._capacity, self._tokens + (now - self._filled_at) * self._rate)
            self._filled_at = now
            if self._tokens < 1:
                return (1 - self._tokens) / self._rate
            self._tokens -= 1
            return 0


_buckets: dict[tuple[str, str, float, float | None], TokenBucket] = {}


async def wait_for_turn(workflow_id: str, service: Service, cancelled: Cancellation) -> None:
    """Every run of a workflow in this process shares the service's limit."""
    rate, burst = service.rate_limit.requests_per_second, service.rate_limit.burst
    stop_if_cancelled(cancelled)
    if rate is None:
        return
    bucket = _buckets.setdefault((workflow_id, service.name, rate, burst), TokenBucket(rate, burst))
    while wait := bucket.take():
        await anyio.sleep(min(wait, _CANCELLATION_POLL_SECONDS))
        stop_if_cancelled(cancelled)


def with_limited_wait(error: StepError, limit: RateLimit, usual_wait: float | None) -> StepError:
    """A too-many-requests error with the wait that the limit settles on, or made final.

    `standing` is the wait that the service's own rules ask for when a reply names none.
    """
    asked, longest = error.retry_after, limit.max_retry_seconds
    if asked is None and limit.fallback_retry_seconds is None:
        asked = usual_wait
    message, retryable = error.message, error.retryable
    wait = limit.fallback_retry_seconds if asked is None else asked
    if asked is not None and longest is not None and asked > longest:
        retryable = False
        message += (
            f" The service asks for a wait of {asked:g} s, more than "
            f"max_retry_seconds ({longest:g}). Raise that limit, or resume the run later."
        )
    else:
        if limit.min_retry_seconds is not None:
            wait = max(wait or 0, limit.min_retry_seconds)
        if wait is not None and longest is not None:
            wait = min(wait, longest)
    return StepError(
        message,
        retryable,
        code=error.code,
        details=error.details,
        retry_after=wait,
        may_have_acted=error.may_have_acted,
    )
