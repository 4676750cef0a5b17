"""Drives a listener's runs in its own process, a bounded number at once."""

import asyncio
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from typing import NamedTuple

from realm_grammar.diagnostics import RealmError
from realm_runtime.dispatch.runner import Runner, log
from realm_runtime.store.outbox import Due, Queue
from realm_runtime.system.bugs import internal_error

_SWEEP_SECONDS = 0.5
_LONGEST_REST_SECONDS = 60
_LEFT_SECONDS = 3
_GIVING_WAY_SECONDS = 5


class _Rest(NamedTuple):
    """A run that is still due after a drive waits, twice as long each time."""

    seconds: float
    until: float


class LocalDispatcher:
    queue: Queue = "listener"

    def __init__(self, runner: Runner, is_ours: Callable[[str], bool]) -> None:
        self._runner = runner
        self._is_ours, self._verdicts = is_ours, dict[Due, bool]()
        self._driving: dict[str, asyncio.Task[None]] = {}
        self._resting: dict[Due, _Rest] = {}
        self._nudged, self._has_looked = asyncio.Event(), False
        self._left: dict[Due, float] = {}
        """Each run that is another's is told of at this time, if it is still due."""

    def notify(self, run_id: str) -> None:
        self._nudged.set()

    async def work(
        self, stop: asyncio.Event, grace_seconds: float, is_crowded: Callable[[], bool]
    ) -> None:
        """Drive runs until `stop` is set, and then let the calls in flight finish."""
        sweeping = asyncio.create_task(self._sweep(is_crowded))
        await stop.wait()
        sweeping.cancel()
        if self._driving:
            log.info("Stopping: steps in flight have %g seconds to finish", grace_seconds)
        await self._runner.drain(grace_seconds)

    async def _sweep(self, is_crowded: Callable[[], bool]) -> None:
        """Until cancelled. A stored run can wait and a sender cannot, so a crowd goes first."""
        outbox = self._runner.engine.outbox
        has_woken_all, last_fault = False, None
        while True:
            until = time.monotonic() + _GIVING_WAY_SECONDS
            while is_crowded() and time.monotonic() < until:
                await asyncio.sleep(_SWEEP_SECONDS)
            self._nudged.clear()
            try:
                if not has_woken_all:
                    await asyncio.to_thread(outbox.wake_all, self.queue)
                    has_woken_all = True
                self._start(await asyncio.to_thread(self._our_due))
                last_fault = None
            except Exception as error:
                fault = error.diagnostic if isinstance(error, RealmError) else internal_error(error)
                if fault.code != last_fault:
                    log.warning("Stored runs have to wait. %s", fault.message)
                last_fault = fault.code
            with suppress(TimeoutError):
                async with asyncio.timeout(_SWEEP_SECONDS):
                    await self._nudged.wait()

    def _our_due(self) -> list[Due]:
        known, all_due = self._verdicts, self._runner.engine.outbox.due(self.queue)
        self._verdicts = {
            due: known[due] if due in known else self._is_ours(due.run_id) for due in all_due
        }
        self._tell_of_left([due for due, is_ours in self._verdicts.items() if not is_ours])
        return [due for due, is_ours in self._verdicts.items() if is_ours]

    def _tell_of_left(self, left: Sequence[Due]) -> None:
        """Another listener takes its runs at once, so only one that stays due is worth a line."""
        now = time.monotonic()
        tell_at = now + _LEFT_SECONDS if self._has_looked else now
        self._left = {due: self._left.get(due, tell_at) for due in left}
        if any(at <= now for at in self._left.values()):
            message = "Open runs of other projects or workflows that this listener leaves: %d"
            log.warning(message, len(left))
            self._left = dict.fromkeys(left, float("inf"))
        self._has_looked = True

    def _start(self, ours: Sequence[Due]) -> None:
        self._resting = {due: self._resting[due] for due in ours if due in self._resting}
        for due in ours:
            if len(self._driving) >= self._runner.most_runs:
                return
            rest = self._resting.get(due)
            if due.run_id not in self._driving and not (rest and rest.until > time.monotonic()):
                seconds = min(2 * rest.seconds, _LONGEST_REST_SECONDS) if rest else _SWEEP_SECONDS
                self._driving[due.run_id] = asyncio.create_task(self._drive(due, seconds))

    async def _drive(self, due: Due, rest_seconds: float) -> None:
        try:
            await self._runner.drive(due.run_id, keep_time=True)
        finally:
            self._resting[due] = _Rest(rest_seconds, time.monotonic() + rest_seconds)
            del self._driving[due.run_id]
            self._nudged.set()
