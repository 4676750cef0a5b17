"""A time limit that a result which is already in can beat."""

import asyncio
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

_LAST_LOOK_SECONDS = 0.02
_LONGEST_MAKING_UP_SECONDS = 1


@asynccontextmanager
async def deadline(
    seconds: float, more: Callable[[], float] = float
) -> AsyncIterator[asyncio.Timeout]:
    """As `asyncio.timeout`, but a loop that was held up first gets to read what has arrived.

    When the time is up, `more` may grant further seconds.
    """
    loop = asyncio.get_running_loop()
    due = loop.time() + seconds
    async with asyncio.timeout(None) as timeout:
        timer: asyncio.TimerHandle

        def take_a_last_look() -> None:
            nonlocal due, timer
            now = loop.time()
            if (granted := more()) > 0:
                timer = loop.call_at(due := now + granted, take_a_last_look)
                return
            timeout.reschedule(
                now + _LAST_LOOK_SECONDS + min(now - due, _LONGEST_MAKING_UP_SECONDS)
            )

        timer = loop.call_at(due, take_a_last_look)
        try:
            yield timeout
        finally:
            timer.cancel()
