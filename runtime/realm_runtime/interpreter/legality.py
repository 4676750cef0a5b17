"""Whether an event may happen now. Every event that a command gives passes through here."""

from realm_grammar.diagnostics import Diagnostic
from realm_runtime.codes import Code
from realm_runtime.interpreter.events import Event, StepClaimed, WorkEvent
from realm_runtime.interpreter.state import RunState

_REREAD = "Read the run's state to see what is ready."


def objection(run: RunState, event: Event) -> Diagnostic | None:
    if run.ending:
        return Diagnostic(
            Code.STATE_RUN_TERMINAL,
            f"Run '{run.run_id}' has already ended: it is {run.phase}.",
            "Start a new run.",
        )
    if isinstance(event, WorkEvent):
        return _objection_to_work(run, event)
    return None


def _objection_to_work(run: RunState, event: WorkEvent) -> Diagnostic | None:
    work = event.work

    def refuse(code: Code, why: str) -> Diagnostic:
        return Diagnostic(code, f"Step '{work}' {why}.", _REREAD, step=str(work))

    if settlement := run.settled.get(work):
        return refuse(
            Code.STATE_STEP_ALREADY_SETTLED,
            f"cannot be called now: it has already settled ({settlement.status})",
        )
    if event.fence is not None and not isinstance(event, StepClaimed):
        if run.holds(work, event.fence):
            return None
        return refuse(Code.STATE_CLAIM_LOST, "is no longer held by this driver")
    if claim := run.claims.get(work):
        return refuse(
            Code.STATE_STEP_ALREADY_CLAIMED,
            f"cannot be called now: {claim.actor['by']} is working on it",
        )
    if work not in run.ready:
        dependencies = run.plan.steps[work.step].depends_on
        waiting = ", ".join(f"'{name}'" for name in dependencies if not run.status(name))
        return refuse(
            Code.STATE_STEP_NOT_ELIGIBLE,
            f"cannot be called now: its dependencies are not settled ({waiting})",
        )
    return None
