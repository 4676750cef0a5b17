"""Calls project code, plain or async, without holding up the drive."""

import inspect
from collections.abc import Callable
from typing import Any

from realm_runtime.system.threads import in_thread


async def call(function: Callable[..., Any], *arguments: object) -> Any:
    """Plain code runs in a pooled thread, which is left behind if the call is cancelled."""

    def guarded() -> Any:
        try:
            return function(*arguments)
        except (SystemExit, KeyboardInterrupt, StopIteration) as error:
            raise RuntimeError(f"it raised {error!r}") from error

    is_async = inspect.iscoroutinefunction(function)
    result = function(*arguments) if is_async else await in_thread(guarded)
    try:
        return await result if inspect.isawaitable(result) else result
    except SystemExit as error:
        raise RuntimeError(f"it raised {error!r}") from error
