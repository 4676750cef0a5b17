"""Drives one run as far as it goes, in a thread of its own, and says when to look at it again."""

import asyncio
import logging
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace

from realm_grammar.diagnostics import Diagnostic, RealmError, internal_error
from realm_runtime import clock
from realm_runtime.codes import Code
from realm_runtime.drive.options import DriveOptions
from realm_runtime.drive.session import drive
from realm_runtime.engine import Engine
from realm_runtime.interpreter.events import Actor, Entry, Warned
from realm_runtime.interpreter.state import RunState

_SOON_SECONDS = 1
_LATER_SECONDS = 60
_PASSING = (Code.STATE_CLAIM_LOST, Code.STATE_STEP_ALREADY_CLAIMED)
_PASSING_AT_PROVIDER = ("connection_error", "connection_timeout", "rate_limited", "overloaded")

log = logging.getLogger("realm")


@dataclass(frozen=True, slots=True)
class Parked:
    is_finished: bool = False
    wake_in: float | None = None
    """Seconds until it is worth another drive, if nobody moves it before."""


class Runner:
    def __init__(self, engine: Engine, actor: Actor, options: DriveOptions, most_runs: int) -> None:
        self.engine = engine
        self.most_runs = most_runs
        self.draining = threading.Event()
        """Once set, steps in flight finish and no further one is taken."""
        self._actor = actor
        self._options = replace(options, is_draining=self.draining.is_set)
        # Twice as many, as a drive that was cancelled needs a moment to let go.
        self._threads = ThreadPoolExecutor(2 * most_runs, "realm-drive")

    async def drive(self, run_id: str, *, keep_time: bool) -> Parked:
        """Never raises. With `keep_time`, the outbox notes when to wake the run."""
        cancelled = threading.Event()
        finished = asyncio.get_running_loop().run_in_executor(
            self._threads, lambda: asyncio.run(self._until(cancelled, run_id, keep_time))
        )
        try:
            return await asyncio.shield(finished)
        except asyncio.CancelledError:
            cancelled.set()
            await finished
            raise

    async def _until(self, cancelled: threading.Event, run_id: str, keep_time: bool) -> Parked:
        task = asyncio.create_task(self._drive(run_id, keep_time))
        while not (task.done() or cancelled.is_set()):
            await asyncio.wait([task], timeout=0.2)
        task.cancel()
        with suppress(asyncio.CancelledError):
            return await task
        return Parked(wake_in=0)

    async def _drive(self, run_id: str, keep_time: bool) -> Parked:
        engine, seen = self.engine, -1

        def observe(run: RunState, entries: Sequence[Entry]) -> None:
            nonlocal seen
            seen = run.last.seq
            for event in (entry.event for entry in entries if isinstance(entry.event, Warned)):
                log.warning("Run %s: %s", run_id, event.warning["message"])

        try:
            try:
                stops = await drive(
                    engine, run_id, self._actor, replace(self._options, observer=observe)
                )
            except RealmError as error:
                if error.diagnostic.details.get("retryable"):
                    raise
                stops = list(error.diagnostics)
            for stop in stops:
                log.warning("Run %s stopped: %s %s", run_id, stop.message, stop.hint)
            with engine.read(run_id) as run:
                parked = self._parked(run, stops)
                seen = run.last.seq if seen < 0 else seen
                log.info("Run %s is %s", run_id, run.phase)
            is_timed = keep_time and parked.wake_in is not None
            engine.outbox.park(
                run_id,
                seen,
                clock.now() + round((parked.wake_in or 0) * 1000) if is_timed else None,
            )
        except Exception as error:
            fault = error.diagnostic if isinstance(error, RealmError) else internal_error(error)
            log.warning("Run %s: %s", run_id, fault.message)
            if fault.code == Code.STATE_RUN_NOT_FOUND:
                return Parked(is_finished=True)
            return Parked(
                wake_in=_SOON_SECONDS if fault.details.get("retryable") else _LATER_SECONDS
            )
        return parked

    def _parked(self, run: RunState, stops: Sequence[Diagnostic]) -> Parked:
        if run.ending and not run.finalizers:
            return Parked(is_finished=True)
        waits: list[float] = [
            max(0, gate.opened.expires_at - clock.now()) / 1000
            for name, gate in run.open_gates.items()
            if gate.opened.expires_at and getattr(run.plan.steps[name].gate, "on_expiry", None)
        ]
        if self.draining.is_set() or any(
            s.code in _PASSING or s.details.get("retryable") for s in stops
        ):
            waits.append(_SOON_SECONDS)
        if any(stop.details.get("kind") in _PASSING_AT_PROVIDER for stop in stops):
            waits.append(_LATER_SECONDS)
        return Parked(wake_in=min(waits, default=None))
