"""Applies the rule of reuse to a drive's work, before anything is paid for or done."""

from collections.abc import Sequence

from realm_runtime.interpreter.commands import Command, Verdict
from realm_runtime.interpreter.events import StepBlocked
from realm_runtime.interpreter.state import RunState
from realm_runtime.programs.checks import checked
from realm_runtime.reuse.ledger import Result
from realm_runtime.reuse.rules import Rules
from realm_runtime.workers.agent.asking import Attached
from realm_runtime.workers.agent.worker import checks_for
from realm_runtime.workers.job import Job, Worker
from realm_runtime.workers.workspaces import Workspaces


def settled_at_once(job: Job, run: RunState) -> Sequence[Command]:
    """In the write that claims the work, so that no crash leaves a takeover in doubt."""
    step = job.step
    is_due = step.execution == "agent" or (step.execution == "auto" and step.acts)
    if not (job.reuse and is_due) or step.attachments or step.check:
        return []
    rules = job.reuse(run)
    return _commands(job, rules, rules.match(job.work))


def _commands(job: Job, rules: Rules, found: Result | str) -> Sequence[Command]:
    """None if the work is to be done."""
    if isinstance(found, Result):
        return rules.take_over(job.work, job.fence, job.actor, found)
    # Only its server knows whether a tool acts, so a new effect of one is held at the call.
    why = rules.repeat(job.work, found) if job.step.tool_labels else rules.hold(job.work, found)
    return [StepBlocked(**job.key, error=why.to_json())] if why else []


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
        commands = await job.ledger.read(lambda run: _commands(job, reuse(run), found))
        return commands or await self._worker.perform(job)
