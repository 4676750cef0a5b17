"""Drives one run as far as it goes, in a thread of its own, and says when to look at it again."""

import asyncio
import logging
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, replace

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code, Is, classes_of
from realm_runtime.dispatch import backoff
from realm_runtime.drive.options import DriveOptions
from realm_runtime.drive.runtime import Runtime
from realm_runtime.interpreter.events import Actor, Entry, Warned
from realm_runtime.interpreter.state import RunState
from realm_runtime.system import clock
from realm_runtime.system.bugs import internal_error
from realm_runtime.workers.agent.batching import pause_before_look

_SOON_SECONDS = 1
_LATER_SECONDS = 60
_LETTING_GO_SECONDS = 5
_OF_A_PERSON = (Code.BATCH_CANCELLED, Code.BATCH_REFUSED)
"""A person must decide whether the requests of such a batch are sent again."""

log = logging.getLogger("realm")


@dataclass(frozen=True, slots=True)
class Parked:
    is_finished: bool = False
    wake_in: float | None = None
    """Seconds until it is worth another drive, if nobody moves it before."""
    is_at_rest: bool = False
    """It only waits, so a driver that has just started could do no more for it."""


class Runner:
    def __init__(
        self,
        engine: Runtime,
        actor: Actor,
        options: DriveOptions,
        most_runs: int,
        *,
        is_guest: bool = False,
    ) -> None:
        """A guest leaves the outbox alone, so that whoever a run is meant for still wakes."""
        self.engine, self._is_guest = engine, is_guest
        self.most_runs = most_runs
        self._draining = threading.Event()
        self._interrupted = threading.Event()
        self._actor = actor
        self._options = replace(options, is_draining=self._draining.is_set)
        self._threads = ThreadPoolExecutor(most_runs, "realm-drive")
        self._driving: dict[str, asyncio.Future[Parked]] = {}

    async def drive(self, run_id: str, *, keep_time: bool) -> Parked:
        """Never raises. With `keep_time`, the outbox notes when to wake the run."""
        while (earlier := self._driving.get(run_id)) is not None:
            await asyncio.wait([earlier])
        self._driving[run_id] = driving = asyncio.get_running_loop().run_in_executor(
            self._threads, lambda: asyncio.run(self._until_interrupted(run_id, keep_time))
        )
        driving.add_done_callback(lambda _: self._driving.pop(run_id))
        return await asyncio.shield(driving)

    @property
    def run_ids(self) -> list[str]:
        """List the runs that it is driving."""
        return list(self._driving)

    async def drain(self, seconds: float) -> None:
        """Take no further step. Those in flight get this long to finish."""
        self._draining.set()
        if self._driving:
            await asyncio.wait(self._driving.values(), timeout=seconds)
        self._interrupted.set()
        if self._driving:
            await asyncio.wait(self._driving.values(), timeout=_LETTING_GO_SECONDS)

    async def _until_interrupted(self, run_id: str, keep_time: bool) -> Parked:
        task = asyncio.create_task(self._drive(run_id, keep_time))
        while not (task.done() or self._interrupted.is_set()):
            await asyncio.wait([task], timeout=0.2)
        task.cancel()
        with suppress(asyncio.CancelledError):
            return await task
        return Parked(wake_in=0)

    async def _drive(self, run_id: str, keep_time: bool) -> Parked:
        def park(parked: Parked, seen: int) -> Parked:
            seconds = parked.wake_in if keep_time else None
            wake_at = None if seconds is None else clock.now() + round(seconds * 1000)
            if not self._is_guest:
                self.engine.outbox.park(run_id, seen, wake_at, is_at_rest=parked.is_at_rest)
            return parked

        try:
            stops, seen = await self._go_as_far_as_possible(run_id)
            for stop in stops:
                log.warning("Run %s stopped: %s %s", run_id, stop.message, stop.hint)
            with self.engine.read(run_id) as run:
                parked = self._parked(run, stops)
                wake_in = parked.wake_in
                again = "" if wake_in is None else f", and is taken up in {wake_in:.0f} seconds"
                awaited = next(iter(run.awaited.values()), None)
                state = f"waiting for the event '{awaited[0]}'" if awaited else run.phase
                log.info("Run %s is %s%s", run_id, state, again)
            if run.phase == "failed" or (run.ending and run.not_undone):
                view = self.engine.view(run_id)
                ways = "".join(f"\n{move.purpose}: {move.command}" for move in view.moves)
                log.warning("Run %s: %s%s", run_id, view.ending and view.ending.reason, ways)
            return park(parked, seen)
        except Exception as error:
            fault = error.diagnostic if isinstance(error, RealmError) else internal_error(error)
        log.warning("Run %s: %s", run_id, fault.message)
        if fault.code == Code.STATE_RUN_NOT_FOUND:
            return Parked(is_finished=True)
        if Is.RETRYABLE in classes_of(fault.code):
            return Parked(wake_in=_SOON_SECONDS)
        with suppress(RealmError):
            park(Parked(wake_in=_LATER_SECONDS), self.engine.outbox.head(run_id))
        return Parked(wake_in=_LATER_SECONDS)

    async def _go_as_far_as_possible(self, run_id: str) -> tuple[Sequence[Diagnostic], int]:
        """What stopped the drive, and the last event that it took into account."""
        seen = 0

        def observe(run: RunState, entries: Sequence[Entry]) -> None:
            nonlocal seen
            seen = run.last.seq
            for event in (entry.event for entry in entries if isinstance(entry.event, Warned)):
                log.warning("Run %s: %s", run_id, event.warning["message"])

        options = replace(self._options, observer=observe)
        try:
            return (await self.engine.drive(run_id, self._actor, options)).stops, seen
        except RealmError as error:
            if Is.RETRYABLE in classes_of(error.code):
                raise
            # Gates expire even in a run that cannot be driven here.
            with self.engine.edit(run_id) as edit:
                edit.catch_up_with_time()
                return error.diagnostics, edit.run.last.seq

    def _parked(self, run: RunState, stops: Sequence[Diagnostic]) -> Parked:
        passing = [stop for stop in stops if stop.details.get("passing")]
        if run.ending and not (run.finalizers or (passing and run.unwanted_batches)):
            return Parked(is_finished=True, is_at_rest=True)
        at = run.wake_at
        waits: list[float] = [max(0, at - self.engine.time_of(run)) / 1000] if at else []
        if (run.queued or run.batched) and not any(s.code in _OF_A_PERSON for s in stops):
            waits.append(min(map(pause_before_look, run.batches.values()), default=_LATER_SECONDS))
        if self._draining.is_set() or any(
            classes_of(s.code) & (Is.CONTESTED | Is.RETRYABLE) for s in stops
        ):
            waits.append(_SOON_SECONDS)
        if passing:
            waits.append(max(backoff.seconds_after(stop, run) for stop in passing))
        is_at_rest = not (stops or run.ready or run.claims or run.due)
        return Parked(wake_in=min(waits, default=None), is_at_rest=is_at_rest)
