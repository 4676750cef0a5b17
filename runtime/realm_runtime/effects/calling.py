"""Calls project code, plain or async, without holding up the drive."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import anyio


async def call(function: Callable[..., Any], *arguments: object) -> Any:
    """Plain code runs in a pooled thread, which is left behind if the call is cancelled."""

    def in_thread() -> Any:
        try:
            return function(*arguments)
        except (SystemExit, KeyboardInterrupt, StopIteration) as error:
            raise RuntimeError(f"it raised {error!r}") from error

    if inspect.iscoroutinefunction(function):
        result = function(*arguments)
    else:
        unlimited = anyio.CapacityLimiter(math.inf)
        result = await anyio.to_thread.run_sync(
            in_thread, abandon_on_cancel=True, limiter=unlimited
        )
    try:
        return await result if inspect.isawaitable(result) else result
    except SystemExit as error:
        raise RuntimeError(f"it raised {error!r}") from error
