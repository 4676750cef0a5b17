"""What is recorded of work that ended without a result."""

from dataclasses import replace

from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_runtime.codes import OF_CALLS, Code
from realm_runtime.interpreter.commands import Command, Fail
from realm_runtime.interpreter.events import ClaimReleased, Interrupted, StepBlocked
from realm_runtime.interpreter.retries import is_repeatable
from realm_runtime.interpreter.state import RunState
from realm_runtime.workers.job import DeadEnd, Incurable, Job, Unable, Waits

INTERRUPTION = Diagnostic(Code.DRIVE_INTERRUPTED, "The run was interrupted.")
_OF_ONE_ELEMENT = (Code.MODEL_REPLY_UNUSABLE, Code.ATTACHMENT_REFUSED)


def after_error(run: RunState, job: Job, error: RealmError, reason: Diagnostic) -> Command:
    """A call that may have had its effect keeps its claim, for an operator to look at."""
    if isinstance(error, Waits):
        return StepBlocked(**job.key, error=error.diagnostic.to_json())
    if isinstance(error, Incurable) or error.code in OF_CALLS or _fails_alone(run, job, error):
        return Fail(job.work, job.fence, job.actor, replace(reason, step=None))
    if job.may_have_acted.is_set() and not is_repeatable(job.step):
        return Interrupted(**job.key, error=reason.to_json())
    return ClaimReleased(
        **job.key,
        cause="unable" if isinstance(error, Unable) else "stopped",
        error=reason.to_json(),
        start_over=isinstance(error, DeadEnd) and not run.effects[job.work],
    )


def _fails_alone(run: RunState, job: Job, error: RealmError) -> bool:
    """Whether one element is at fault. An outage or a bad key would fail them all, so it stops."""
    details = error.diagnostic.details
    # A refusal that names one of the step's settings would meet every element.
    if details.get("kind") == "rejected" and details.get("about") in (None, "media"):
        return bool(run.elements_of(job.work))
    is_its_own = isinstance(error, DeadEnd) or error.code in _OF_ONE_ELEMENT
    return is_its_own and job.plan.goes_on_without(job.work)
