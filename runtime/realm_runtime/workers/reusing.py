"""Applies the rule of reuse to a drive's work, before anything is paid for or done."""

from collections.abc import Sequence

from realm_runtime.interpreter.commands import Command
from realm_runtime.interpreter.events import StepBlocked
from realm_runtime.interpreter.state import RunState
from realm_runtime.reuse.ledger import Result
from realm_runtime.reuse.rules import Rules
from realm_runtime.workers.job import Job


def settled_at_once(job: Job, run: RunState) -> Sequence[Command]:
    """In the write that claims the work, so that no crash leaves a takeover in doubt."""
    step = job.step
    is_due = step.execution == "agent" or (step.execution == "auto" and step.acts)
    if not (job.reuse and is_due) or step.attachments or step.check:
        return []
    rules = job.reuse(run)
    return commands_for(job, rules, rules.match(job.work))


def commands_for(job: Job, rules: Rules, found: Result | str) -> Sequence[Command]:
    """None if the work is to be done."""
    if isinstance(found, Result):
        return rules.take_over(job.work, job.fence, job.actor, found)
    # Only its server knows whether a tool acts, so a new effect of one is held at the call.
    why = rules.repeat(job.work, found) if job.step.tool_labels else rules.hold(job.work, found)
    return [StepBlocked(**job.key, error=why.to_json())] if why else []
