"""Lets a drive clean up when it is told to stop."""

import asyncio
import signal
from collections.abc import Coroutine
from typing import Any, TypeVar

from realm.cli.console.terminal import tell
from realm_runtime.system.threads import run_alone

Result = TypeVar("Result")


class Signals:
    """SIGTERM allows a grace period. Any other, or a second signal, cancels the work at once."""

    def __init__(self, grace_seconds: float = 0) -> None:
        self.received: signal.Signals | None = None
        self._grace_seconds = grace_seconds
        self._is_stopping = False

    def run(self, coroutine: Coroutine[Any, Any, Result]) -> Result | None:
        """None if a signal cancelled it."""
        return run_alone(self._guarded(coroutine))

    async def _guarded(self, coroutine: Coroutine[Any, Any, Result]) -> Result | None:
        task = asyncio.ensure_future(coroutine)
        for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
            if number == signal.SIGINT or signal.getsignal(number) != signal.SIG_IGN:  # nohup
                asyncio.get_running_loop().add_signal_handler(number, self._stop, number, task)
                # The loop is still woken, but it drops a signal that comes while it closes.
                signal.signal(number, self._note)
                signal.siginterrupt(number, False)
        try:
            return await task
        except asyncio.CancelledError:
            if not self.received:
                raise
            return None
        finally:
            signal.set_wakeup_fd(-1)  # The loop closes it before it gives the signals back.

    def _note(self, number: int, _frame: object) -> None:
        self.received = self.received or signal.Signals(number)

    def _stop(self, number: signal.Signals, task: asyncio.Task[Any]) -> None:
        def cancel() -> None:
            if not task.cancelling():  # Or its clean-up would be cut short.
                task.cancel()

        if number == signal.SIGTERM and self._grace_seconds and not self._is_stopping:
            tell(f"Stopping: calls in flight have {self._grace_seconds:g} seconds to finish.")
            task.get_loop().call_later(self._grace_seconds, cancel)
        else:
            cancel()
        self._is_stopping = True


def run_or_abort(work: Coroutine[Any, Any, Result]) -> Result:
    """On a signal, whatever the work has started is ended before the command is."""
    signals = Signals()
    outcome = signals.run(work)
    if outcome is None or signals.received:
        raise KeyboardInterrupt
    return outcome
