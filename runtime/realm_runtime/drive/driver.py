"""The loop that takes ready work, runs it side by side and stores the results."""

import asyncio
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from typing import TypeAlias

from realm_grammar.diagnostics import Diagnostic, RealmError, internal_error
from realm_runtime.codes import Code
from realm_runtime.drive.heartbeat import heartbeat
from realm_runtime.drive.job import DeadEnd, Job, Unable, Worker
from realm_runtime.drive.options import DriveOptions
from realm_runtime.edit import Edit, lease_lost
from realm_runtime.engine import Engine
from realm_runtime.interpreter.commands import Command, Fail, Take
from realm_runtime.interpreter.decisions import is_repeatable
from realm_runtime.interpreter.events import Actor, ClaimReleased, Work
from realm_runtime.interpreter.state import RunState
from realm_runtime.store.patience import patiently

_POLL_SECONDS = 0.25
_PATIENCE_SECONDS = 60
"""How long to wait for a change while all that is left is in another driver's hands."""

_OVERTAKEN = (Code.STATE_CLAIM_LOST, Code.STATE_STEP_ALREADY_SETTLED, Code.STATE_RUN_TERMINAL)
_STORE_AWAY = (Code.ENGINE_STORE_UNAVAILABLE, Code.STATE_RUN_BUSY)

_Task: TypeAlias = asyncio.Task[Sequence[Command]]


class Driver:
    def __init__(
        self,
        engine: Engine,
        run_id: str,
        actor: Actor,
        workers: Mapping[str, Worker],
        options: DriveOptions,
    ) -> None:
        """`workers` are by step kind."""
        self._engine = engine
        self._run_id = run_id
        self._actor = actor
        self._workers = workers
        self._options = options
        self._jobs: dict[_Task, Job] = {}
        self._reasons: list[Diagnostic] = []
        self._stopping = False
        self._left_alone: set[Work] = set()
        self._redactor = engine.redactor_of(run_id)

    async def drive(self) -> list[Diagnostic]:
        """Go on until there is nothing that this driver can do. Returns what it could not do."""
        with heartbeat(self._engine, self._run_id, self._fences):
            try:
                await self._work_until_stuck()
            finally:
                await self._let_go()
        return self._reasons

    def _fences(self) -> list[int]:
        return [job.fence for job in list(self._jobs.values())]

    async def _work_until_stuck(self) -> None:
        seen, quiet_since = -1, time.monotonic()
        while True:
            edit = patiently(self._turn)
            run = edit.run
            delays = ((at - edit.at) / 1000 for at in run.not_before.values() if at > edit.at)
            pause = min([_POLL_SECONDS, *delays])
            if self._jobs:
                await asyncio.wait(self._jobs, timeout=pause, return_when=asyncio.FIRST_COMPLETED)
                continue
            if run.last.seq != seen:
                seen, quiet_since = run.last.seq, time.monotonic()
            if not self._has_reason_to_wait(run, time.monotonic() - quiet_since):
                return
            await asyncio.sleep(pause)

    def _has_reason_to_wait(self, run: RunState, quiet_seconds: float) -> bool:
        if self._stopping:
            return False
        if any(True for _ in self._doable(run)) or (run.open_gates and self._options.wait_at_gates):
            return True
        live = self._engine.live_fences(self._run_id) if self._options.agent else ()
        held = next((work for work, claim in run.claims.items() if claim.fence in live), None)
        if held and quiet_seconds > _PATIENCE_SECONDS:
            self._stop(_held_by_another(run, held))
        return held is not None and not self._stopping

    def _turn(self) -> Edit:
        """One write: the results of finished work, and the claims on the next."""
        self._stopping |= self._options.is_draining()
        finished = [task for task in self._jobs if task.done()]
        with self._engine.edit(self._run_id) as edit:
            for task in finished:
                self._record(edit, task)
            edit.catch_up_with_time()
            self._cancel_overtaken(edit.run)
            free = self._options.concurrency - len(self._jobs) + len(finished)
            taken = [] if self._stopping else self._take(edit, free)
        for task in finished:
            del self._jobs[task]
        for job in taken:
            self._jobs[asyncio.create_task(self._perform(job))] = job
        self._options.observer(edit.run, edit.entries)
        return edit

    def _doable(self, run: RunState) -> Iterator[Work]:
        for work in run.ready:
            if (
                run.plan.steps[work.step].execution in self._workers
                and work not in self._left_alone
            ):
                yield work

    def _take(self, edit: Edit, count: int) -> list[Job]:
        run, hurry = edit.run, self._options.skip_waits
        due = (
            work for work in self._doable(run) if hurry or run.not_before.get(work, 0) <= edit.at
        )
        return [
            Job(
                self._engine,
                self._run_id,
                run.plan,
                work,
                edit.do(Take(work, self._actor))[0].seq,
                self._actor,
                self._redactor,
                self._options.observer,
            )
            for work in list(islice(due, count))
        ]

    def _cancel_overtaken(self, run: RunState) -> None:
        for task, job in self._jobs.items():
            if not (task.done() or task.cancelling() or run.holds(job.work, job.fence)):
                task.cancel()
                if not run.ending:
                    self._stop(lease_lost(job.work))

    def _record(self, edit: Edit, task: _Task) -> None:
        job = self._jobs[task]
        try:
            for command in _after_interruption(job) if task.cancelled() else task.result():
                edit.do(command)
        except RealmError as error:
            if error.code in _STORE_AWAY:
                raise  # The result is sound, and the next turn stores it.
            if task.cancelled() and error.code in _OVERTAKEN:
                return
            for command in self._give_up(job, DeadEnd(*error.diagnostics)):
                edit.do(command)

    async def _perform(self, job: Job) -> Sequence[Command]:
        try:
            commands = await self._workers[job.step.execution].perform(job)
            return [*job.last_notes, *commands]
        except RealmError as error:
            return self._give_up(job, error)
        except Exception as error:
            return self._give_up(job, RealmError(internal_error(error)))

    def _give_up(self, job: Job, error: RealmError) -> Sequence[Command]:
        if error.code in _OVERTAKEN:
            # Taking the step again would pay for it again, so a lost claim ends the drive.
            if error.code == Code.STATE_CLAIM_LOST:
                self._stop(lease_lost(job.work))
            return []
        reasons = [
            replace(job.redactor.diagnostic(d), step=str(job.work)) for d in error.diagnostics
        ]
        if _fails_alone(job, error):
            return [Fail(job.work, job.fence, job.actor, reasons[0])]
        self._reasons += reasons
        self._left_alone.add(job.work)
        self._stopping |= not isinstance(error, Unable)
        released = ClaimReleased(
            **job.key,
            cause="unable" if isinstance(error, Unable) else "stopped",
            error=reasons[0].to_json(),
            start_over=isinstance(error, DeadEnd),
        )
        return [released]

    def _stop(self, reason: Diagnostic) -> None:
        self._reasons.append(reason)
        self._stopping = True

    async def _let_go(self) -> None:
        """Keep what has finished and free the rest, so that the next driver need not wait."""
        self._stopping = True
        if not self._jobs:
            return
        fences = self._fences()
        for task in self._jobs:
            task.cancel()
        await asyncio.wait(self._jobs)
        # If the store cannot be written now, the leases lapse by themselves.
        with suppress(RealmError):
            self._turn()
            self._engine.surrender(self._run_id, fences)


def _fails_alone(job: Job, error: RealmError) -> bool:
    """Whether one element is at fault. An outage or a bad key would fail them all, so it stops."""
    is_its_own = isinstance(error, DeadEnd) or error.code == Code.MODEL_REPLY_UNUSABLE
    return is_its_own and job.work.element is not None and job.step.on_item_failure == "continue"


def _after_interruption(job: Job) -> Sequence[Command]:
    """A call that may have had its effect keeps its claim, for an operator to look at."""
    if job.may_have_acted.is_set() and not is_repeatable(job.step):
        return []
    why = Diagnostic(Code.DRIVE_INTERRUPTED, "The drive was interrupted.")
    return [ClaimReleased(**job.key, cause="stopped", error=why.to_json())]


def _held_by_another(run: RunState, work: Work) -> Diagnostic:
    return Diagnostic(
        Code.STATE_STEP_ALREADY_CLAIMED,
        f"{run.claims[work].actor['by']} is working on step '{work}', "
        f"and the run has not changed for {_PATIENCE_SECONDS} seconds.",
        "Let that driver finish, or stop it and continue the run.",
        step=str(work),
    )
