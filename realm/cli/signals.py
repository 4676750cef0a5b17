"""Lets a drive clean up when it is told to stop."""

import asyncio
import signal
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, TypeVar

Result = TypeVar("Result")

_STOP_SIGNALS = [getattr(signal, n) for n in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, n)]


def run_until_signalled(coroutine: Coroutine[Any, Any, Result]) -> Result | signal.Signals:
    """The first signal cancels the work. Later ones are ignored, so that its clean-up finishes."""
    received: list[signal.Signals] = []

    async def guarded() -> Result | signal.Signals:
        task = asyncio.ensure_future(coroutine)

        def stop(number: signal.Signals) -> None:
            if not received:
                received.append(number)
                task.cancel()

        for number in _STOP_SIGNALS:
            if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                with suppress(NotImplementedError):
                    asyncio.get_running_loop().add_signal_handler(number, stop, number)
        try:
            return await task
        except asyncio.CancelledError:
            if not received:
                raise
            return received[0]

    return asyncio.run(guarded())
