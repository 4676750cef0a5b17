"""Performs auto steps."""

from collections.abc import Sequence

from realm_runtime.drive.job import Job
from realm_runtime.interpreter.commands import Command, Finish
from realm_runtime.interpreter.scope import passed_through


class AutoWorker:
    async def perform(self, job: Job) -> Sequence[Command]:
        with job.read() as run:
            return [Finish(job.work, passed_through(run, job.work), job.actor, job.fence)]
