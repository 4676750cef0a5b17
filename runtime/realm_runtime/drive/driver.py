"""The loop that takes ready work, runs it side by side and stores the results."""

import asyncio
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice

from realm_grammar.diagnostics import Diagnostic, RealmError, internal_error
from realm_runtime.codes import Code
from realm_runtime.drive.heartbeat import heartbeat
from realm_runtime.drive.job import DeadEnd, Job, Observer, Worker
from realm_runtime.edit import Edit, lease_lost
from realm_runtime.engine import Engine
from realm_runtime.interpreter.commands import Command, Take
from realm_runtime.interpreter.events import Actor, ClaimReleased
from realm_runtime.interpreter.state import RunState

_POLL_SECONDS = 0.25
_PATIENCE_SECONDS = 60
"""How long to wait for a change while all that is left is in another driver's hands."""
_BUSY_TRIES = 6

_OVERTAKEN = (Code.STATE_CLAIM_LOST, Code.STATE_STEP_ALREADY_SETTLED, Code.STATE_RUN_TERMINAL)


class Driver:
    def __init__(
        self,
        engine: Engine,
        run_id: str,
        actor: Actor,
        workers: Mapping[str, Worker],
        *,
        concurrency: int,
        observer: Observer,
        wait: bool,
    ) -> None:
        """`workers` are by step kind. With `wait`, it stays for work that others hold."""
        self._engine = engine
        self._run_id = run_id
        self._actor = actor
        self._workers = workers
        self._concurrency = concurrency
        self._observer = observer
        self._wait = wait
        self._jobs: dict[asyncio.Task[Sequence[Command]], Job] = {}
        self._stops: list[Diagnostic] = []

    async def drive(self) -> list[Diagnostic]:
        """Go on until there is nothing that this driver can do. Returns what stopped it early."""
        with heartbeat(self._engine, self._run_id, self._fences):
            try:
                await self._work_until_stuck()
            finally:
                await self._let_go()
        return self._stops

    def _fences(self) -> list[int]:
        return [job.fence for job in list(self._jobs.values())]

    async def _work_until_stuck(self) -> None:
        seen, quiet_since = -1, time.monotonic()
        while True:
            run = self._turn_when_free()
            if self._jobs:
                await asyncio.wait(
                    self._jobs, timeout=_POLL_SECONDS, return_when=asyncio.FIRST_COMPLETED
                )
                continue
            if run.ending or self._stops or not (self._wait and run.claims):
                return
            if run.last.seq != seen:
                seen, quiet_since = run.last.seq, time.monotonic()
            elif time.monotonic() - quiet_since > _PATIENCE_SECONDS:
                self._stops.append(_held_by_another(run))
                return
            await asyncio.sleep(_POLL_SECONDS)

    def _turn_when_free(self) -> RunState:
        """Paid results are in hand, so a busy store is waited for longer than usual."""
        for _ in range(_BUSY_TRIES - 1):
            try:
                return self._turn()
            except RealmError as error:
                if error.code != Code.STATE_RUN_BUSY:
                    raise
        return self._turn()

    def _turn(self, *, take_more: bool = True) -> RunState:
        """One write: the results of finished work, and the claims on the next."""
        finished = [task for task in self._jobs if task.done()]
        with self._engine.edit(self._run_id) as edit:
            for task in finished:
                self._record(edit, task)
            edit.release_lapsed()
            self._cancel_overtaken(edit.run)
            free = self._concurrency - len(self._jobs) + len(finished)
            taken = self._take(edit, free) if take_more and not self._stops else []
        for task in finished:
            del self._jobs[task]
        for job in taken:
            self._jobs[asyncio.create_task(self._perform(job))] = job
        if edit.entries:
            self._observer(edit.run, edit.entries)
        return edit.run

    def _cancel_overtaken(self, run: RunState) -> None:
        for task, job in self._jobs.items():
            if not (task.done() or task.cancelling() or run.holds(job.work, job.fence)):
                task.cancel()
                if not run.ending:
                    self._stops.append(lease_lost(job.work))

    def _take(self, edit: Edit, count: int) -> list[Job]:
        run = edit.run
        if run.ending:
            return []
        doable = (w for w in run.ready if run.plan.steps[w.step].execution in self._workers)
        jobs = []
        for work in list(islice(doable, count)):
            fence = edit.do(Take(work, self._actor))[0].seq
            jobs.append(
                Job(self._engine, self._run_id, run.plan, work, fence, self._actor, self._observer)
            )
        return jobs

    def _record(self, edit: Edit, task: asyncio.Task[Sequence[Command]]) -> None:
        job = self._jobs[task]
        interrupted = Diagnostic(Code.DRIVE_INTERRUPTED, "The drive was interrupted.")
        try:
            for command in [_release(job, interrupted)] if task.cancelled() else task.result():
                edit.do(command)
        except RealmError as error:
            if error.code not in _OVERTAKEN:
                raise
            if not task.cancelled():
                self._note_overtaken(error, job)

    def _note_overtaken(self, error: RealmError, job: Job) -> None:
        """Taking the step again would pay for it again, so a lost claim ends the drive."""
        if error.code == Code.STATE_CLAIM_LOST:
            self._stops.append(lease_lost(job.work))

    async def _perform(self, job: Job) -> Sequence[Command]:
        try:
            return await self._workers[job.step.execution].perform(job)
        except RealmError as error:
            if error.code in _OVERTAKEN:
                self._note_overtaken(error, job)
                return []
            stops, dead_end = error.diagnostics, isinstance(error, DeadEnd)
        except Exception as error:
            stops, dead_end = (internal_error(error),), False
        hidden = [replace(self._engine.redactor.diagnostic(s), step=str(job.work)) for s in stops]
        self._stops += hidden
        return [_release(job, hidden[0], start_over=dead_end)]

    async def _let_go(self) -> None:
        """Keep what has finished and free the rest, so that the next driver need not wait."""
        if not self._jobs:
            return
        for task in self._jobs:
            task.cancel()
        await asyncio.wait(self._jobs)
        # If the store cannot be written now, the leases lapse by themselves.
        with suppress(RealmError):
            self._turn(take_more=False)


def _release(job: Job, why: Diagnostic, *, start_over: bool = False) -> ClaimReleased:
    return ClaimReleased(**job.key, cause="stopped", error=why.to_json(), start_over=start_over)


def _held_by_another(run: RunState) -> Diagnostic:
    work, claim = next(iter(run.claims.items()))
    return Diagnostic(
        Code.STATE_STEP_ALREADY_CLAIMED,
        f"{claim.actor['by']} is working on step '{work}', "
        f"and the run has not changed for {_PATIENCE_SECONDS} seconds.",
        "Let that driver finish, or stop it and continue the run.",
        step=str(work),
    )
