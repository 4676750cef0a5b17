"""Takes over an earlier run's answer where that needs files to be read, or a check to be run."""

from collections.abc import Sequence

from realm_runtime.interpreter.commands import Command, Verdict
from realm_runtime.programs.checks import checked
from realm_runtime.reuse.ledger import Result
from realm_runtime.workers.agent.asking import Attached
from realm_runtime.workers.agent.worker import checks_for
from realm_runtime.workers.job import Job, Worker
from realm_runtime.workers.reusing import commands_for
from realm_runtime.workers.workspaces import Workspaces


class ReusingAgent:
    """For an answer that cannot be judged inside a write: it has files to read, or a check."""

    def __init__(self, worker: Worker, workspaces: Workspaces, runs_checks: bool) -> None:
        self._worker, self._workspaces, self._runs_checks = worker, workspaces, runs_checks

    async def perform(self, job: Job) -> Sequence[Command]:
        if not ((reuse := job.reuse) and (job.step.attachments or job.step.check)):
            return await self._worker.perform(job)
        files = (await Attached.of(job, self._workspaces.project)).facts or None
        found, is_kept = await job.ledger.read(
            lambda run: (reuse(run).match(job.work, files), reuse(run).kept(job.work))
        )
        if isinstance(found, Result) and job.step.check and self._runs_checks and not is_kept:
            checks = await checks_for(job, self._workspaces)
            verdict = await checked(Verdict(found.output), checks, job.redactor)
            found = "its check fails now" if verdict.refusal else found
        commands = await job.ledger.read(lambda run: commands_for(job, reuse(run), found))
        return commands or await self._worker.perform(job)
