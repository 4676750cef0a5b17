"""The loop that takes ready work, runs it side by side and stores the results."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TypeAlias

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import Code, Is, classes_of
from realm_runtime.drive.options import DriveOptions
from realm_runtime.engine.heartbeat import heartbeat
from realm_runtime.interpreter.commands import Command, Fail, Take
from realm_runtime.interpreter.edit import Edit, lease_lost
from realm_runtime.interpreter.events import (
    Actor,
    ClaimReleased,
    Interrupted,
    RunTimedOut,
    StepBlocked,
    Work,
)
from realm_runtime.interpreter.progress import Gate
from realm_runtime.interpreter.state import RunState
from realm_runtime.redaction import Redactor
from realm_runtime.reuse.rules import RulesCache
from realm_runtime.system.bugs import internal_error
from realm_runtime.system.threads import in_thread
from realm_runtime.workers.endings import INTERRUPTION, after_error
from realm_runtime.workers.job import DeadEnd, Job, Unable, Worker
from realm_runtime.workers.ledger import Ledger
from realm_runtime.workers.reusing import settled_at_once

_POLL_SECONDS = 0.25
_MOST_EVENTS_AT_ONCE = 1000
"""A write stops taking over work after this many events, so as not to keep others waiting."""
_PATIENCE_SECONDS = 60
"""A drive waits this long for a change while all that is left is in another driver's hands."""

_Outcome: TypeAlias = Sequence[Command] | RealmError
_Task: TypeAlias = asyncio.Task[None]


@dataclass(slots=True)
class _Write:
    """What one write found. It takes effect only if the write goes through."""

    is_stopping: bool
    reasons: list[Diagnostic] = field(default_factory=list)
    left_alone: set[Work] = field(default_factory=set)
    overtaken: list[_Task] = field(default_factory=list)
    taken: list[Job] = field(default_factory=list)
    seq: int = 0
    pause: float = _POLL_SECONDS
    has_more_to_do: bool = False
    is_cut_short: bool = False
    has_batches: bool = False
    is_late: bool = False
    """The run's time is up, and it only takes the results that were paid for."""
    held_by_another: Diagnostic | None = None

    def stop(self, *reasons: Diagnostic) -> None:
        self.reasons += reasons
        self.is_stopping = True


class Driver:
    def __init__(
        self,
        ledger: Ledger,
        actor: Actor,
        workers: Mapping[str, Worker],
        options: DriveOptions,
        redactor: Redactor,
        reuse: RulesCache | None = None,
        attend_batches: Callable[[], Awaitable[bool]] | None = None,
    ) -> None:
        """`workers` holds a worker for each kind of step that this driver is to do."""
        self._attend_batches = attend_batches
        self._ledger = ledger
        self._actor = actor
        self._workers = workers
        self._options = options
        self._redactor = redactor
        self._reuse = reuse
        self._jobs: dict[_Task, Job] = {}
        ledger.workers = self._jobs.keys()
        self._outcomes: dict[int, _Outcome] = {}
        """These are kept by fence, as a task loses its result if it is cancelled as it returns."""
        self._reasons: list[Diagnostic] = []
        self._stopping = False
        self._left_alone: set[Work] = set()

    async def drive(self) -> list[Diagnostic]:
        """Go on until there is nothing that this driver can do. Returns what it could not do."""
        with heartbeat(self._ledger.engine, self._ledger.run_id, self._fences):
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
            write = await self._write()
            if self._jobs:
                await asyncio.wait(
                    self._jobs, timeout=write.pause, return_when=asyncio.FIRST_COMPLETED
                )
                continue
            may_attend = write.has_batches and not (self._stopping or write.held_by_another)
            if may_attend and await self._has_moved_batches():
                continue
            if write.seq != seen:
                seen, quiet_since = write.seq, time.monotonic()
            if self._stopping or not (write.has_more_to_do or write.held_by_another):
                return
            is_quiet = time.monotonic() - quiet_since > _PATIENCE_SECONDS
            if is_quiet and write.held_by_another and not write.has_more_to_do:
                self._reasons.append(write.held_by_another)
                return
            await asyncio.sleep(write.pause)

    async def _has_moved_batches(self) -> bool:
        try:
            has_moved = bool(self._attend_batches and await self._attend_batches())
        except RealmError as error:
            self._reasons += map(self._redactor.diagnostic, error.diagnostics)
            self._stopping = True
            return False
        return has_moved

    async def _write(self) -> _Write:
        """Store the results of finished work and the claims on the next, in one write."""
        finished = {task: self._outcome_of(task) for task in self._jobs if task.done()}
        write = await self._ledger.write(lambda edit: self._decide(edit, finished))
        self._stopping = write.is_stopping
        self._reasons += write.reasons
        self._left_alone |= write.left_alone
        for task in finished:
            self._outcomes.pop(self._jobs.pop(task).fence, None)
        for task in write.overtaken:
            task.cancel()
        for job in write.taken:
            self._jobs[asyncio.create_task(self._perform(job))] = job
        return write

    def _outcome_of(self, task: _Task) -> _Outcome | None:
        if not task.cancelled():
            task.result()  # Raises what no worker may catch.
        return self._outcomes.get(self._jobs[task].fence)

    def _decide(self, edit: Edit, finished: Mapping[_Task, _Outcome | None]) -> _Write:
        """Runs inside the write, while the drive's own task waits for it."""
        run, write = edit.run, _Write(self._stopping or self._options.is_draining())
        for task, outcome in finished.items():
            _record(edit, self._jobs[task], outcome, write)
        is_idle = not (run.ready or run.claims or run.open_gates or run.awaited)
        if self._options.skip_waits and is_idle and run.next_alarm:
            edit.at = max(edit.at, run.next_alarm[0])
        edit.catch_up_with_time()
        write.is_late = bool(run.batched) and run.is_late(edit.at)
        if write.is_late and not (run.halt or run.ending) and _has_work_in_flight(run):
            edit.do(RunTimedOut())
        for task, job in self._jobs.items():
            if not (task.done() or task.cancelling() or run.holds(job.work, job.fence)):
                write.overtaken.append(task)
                if _was_taken_away(run, job):
                    write.stop(lease_lost(job.work))
        if not write.is_stopping:
            free = self._options.concurrency - len(self._jobs) + len(finished)
            write.taken = self._take(edit, write, free)
            edit.take_events()  # Work that settled just now may have begun a wait.
        times = (*run.not_before.values(), run.next_alarm[0] if run.next_alarm else 0)
        delays = ((at - edit.at) / 1000 for at in times if at > edit.at)
        write.seq = run.last.seq
        write.has_batches = bool(run.queued or run.batched) and not run.ending
        write.pause = 0 if write.is_cut_short else min([_POLL_SECONDS, *delays])
        if not write.taken and len(finished) == len(self._jobs):
            is_waiting = bool(run.waits) and self._options.wait_at_gates
            write.has_more_to_do = is_waiting or any(True for _ in self._doable(run, write))
            if self._options.agent:
                held = (w for w, claim in run.claims.items() if claim.fence in edit.live_fences)
                write.held_by_another = next((_held_by_another(run, work) for work in held), None)
        return write

    def _doable(self, run: RunState, write: _Write) -> Iterator[Work]:
        for work in run.in_turn():
            is_left = work in self._left_alone or work in write.left_alone
            is_left |= work not in run.batched and (write.is_late or run.is_held_back(work))
            if run.plan.steps[work.step].execution in self._workers and not is_left:
                yield work

    def _take(self, edit: Edit, write: _Write, count: int) -> list[Job]:
        taken: list[Job] = []
        until = len(edit.entries) + _MOST_EVENTS_AT_ONCE
        while len(taken) < count and (due := [*islice(self._due(edit, write), count - len(taken))]):
            if len(edit.entries) > until:
                write.is_cut_short = True
                break
            # Work that is taken over may end the run, and so cancel the rest.
            for work in (work for work in due if work in edit.run.ready):
                job = self._job(edit, work)
                for command in (commands := settled_at_once(job, edit.run)):
                    edit.do(command)
                if not commands:
                    taken.append(job)
        return [job for job in taken if edit.run.holds(job.work, job.fence)]

    def _due(self, edit: Edit, write: _Write) -> Iterator[Work]:
        for work in self._doable(edit.run, write):
            if self._options.skip_waits or edit.run.not_before.get(work, 0) <= edit.at:
                yield work

    def _job(self, edit: Edit, work: Work) -> Job:
        fence = edit.do(Take(work, self._actor))[0].seq
        return Job(
            self._ledger,
            edit.run.plan,
            work,
            fence,
            self._actor,
            self._redactor,
            self._options.is_draining,
            self._reuse,
        )

    async def _perform(self, job: Job) -> None:
        try:
            self._outcomes[job.fence] = await self._workers[job.step.execution].perform(job)
        except RealmError as error:
            self._outcomes[job.fence] = error
        except Exception as error:
            self._outcomes[job.fence] = RealmError(internal_error(error))

    async def _let_go(self) -> None:
        """Keep what has finished and free the rest, so that the next driver need not wait."""
        self._stopping = True
        if not self._jobs:
            return
        fences, ledger = self._fences(), self._ledger
        for task in self._jobs:
            task.cancel()
        await asyncio.wait(self._jobs)
        # If the store cannot be written now, the leases lapse by themselves.
        with suppress(RealmError):
            await self._write()
            await in_thread(lambda: ledger.engine.surrender(ledger.run_id, fences))


def _record(edit: Edit, job: Job, outcome: _Outcome | None, write: _Write) -> None:
    """An outcome of None is that of a cancelled job."""
    if isinstance(outcome, RealmError):
        return _give_up(edit, job, outcome, write)
    if outcome is None:
        commands = [after_error(edit.run, job, RealmError(INTERRUPTION), INTERRUPTION)]
    else:
        commands = [*job.last_notes, *outcome]
    try:
        for command in commands:
            events = [entry.event for entry in edit.do(command)]
            if isinstance(command, Fail) and isinstance(events[0], ClaimReleased | Interrupted):
                write.stop(replace(command.error, step=str(job.work)))
    except RealmError as error:
        if Is.RETRYABLE in classes_of(error.code):
            raise  # The result is sound, and the next try stores it.
        if outcome is not None:
            _give_up(edit, job, DeadEnd(*error.diagnostics), write)
    return None


def _give_up(edit: Edit, job: Job, error: RealmError, write: _Write) -> None:
    is_held = edit.run.holds(job.work, job.fence) and job.fence in edit.own_fences
    if Is.OVERTAKEN in classes_of(error.code) or not is_held:
        # Taking the step again would pay for it again, so a lost claim ends the drive.
        if _was_taken_away(edit.run, job):
            write.stop(lease_lost(job.work))
        return
    reasons = [replace(job.redactor.diagnostic(d), step=str(job.work)) for d in error.diagnostics]
    ending = after_error(edit.run, job, error, reasons[0])
    edit.do(ending)
    if not isinstance(ending, Fail | StepBlocked):
        write.left_alone.add(job.work)
        write.reasons += (each for each in reasons if each.code != Code.DRIVE_INTERRUPTED)
        write.is_stopping |= not isinstance(error, Unable)


def _has_work_in_flight(run: RunState) -> bool:
    """Say whether work other than taking a batch's results was under way when the time ran out."""
    deadline = run.deadline or 0
    return any(it.since < deadline and work not in run.batched for work, it in run.claims.items())


def _was_taken_away(run: RunState, job: Job) -> bool:
    """Tell whether a lost claim was closed by neither the run's end nor the job's own result."""
    end = run.open_gates.get(job.work) or run.settled.get(job.work)
    event = end and (end.opened if isinstance(end, Gate) else end.event)
    return not run.ending and not (event and event.fence == job.fence)


def _held_by_another(run: RunState, work: Work) -> Diagnostic:
    return Diagnostic(
        Code.STATE_STEP_ALREADY_CLAIMED,
        f"{run.claims[work].actor['by']} is working on step '{work}', "
        f"and the run has not changed for {_PATIENCE_SECONDS} seconds.",
        "Let that process finish, or stop it and continue the run.",
        step=str(work),
    )
