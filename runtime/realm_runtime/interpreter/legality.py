"""Whether an event may happen now. Every event that a command gives passes through here."""

from realm_compiler.program.actions import Wait
from realm_grammar.diagnostics import Diagnostic
from realm_runtime.codes import Code
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.batches import why_out_of_turn
from realm_runtime.interpreter.state import RunState
from realm_runtime.interpreter.tool_rules import why_forbidden

_REREAD = "Read the run's state to see what is ready."
_AFTER_THE_END = (ev.RunResumed, ev.RunRevised, ev.Warned, ev.Inherited, ev.Pinned, ev.RunDismissed)


def why_revised(run_id: str, revised: ev.RunRevised) -> Diagnostic:
    why = "another run has taken over its work" if revised.is_reuse else "its plan was revised"
    message = f"Run '{run_id}' has ended: {why}."
    return Diagnostic(Code.STATE_RUN_TERMINAL, message, f"Go on with run '{revised.run_id}'.")


def objection(run: RunState, event: ev.Event) -> Diagnostic | None:
    if isinstance(event, ev.BatchOpened | ev.BatchChanged | ev.QueueReleased):
        why = why_out_of_turn(run, event)  # A batch outlasts its run until it is cancelled.
        return (
            Diagnostic(Code.STATE_TRANSITION_DENIED, f"Refused: {why}.", _REREAD) if why else None
        )
    is_finalizer = isinstance(event, ev.WorkEvent) and event.work in run.finalizers
    if run.revised and not isinstance(event, ev.Warned):
        return why_revised(run.run_id, run.revised)
    if isinstance(event, ev.StartedOver | ev.StepSkipped) and event.work in run.not_undone:
        return None
    if run.ending and not (is_finalizer or isinstance(event, _AFTER_THE_END)):
        message = f"Run '{run.run_id}' has already ended: it is {run.phase}."
        return Diagnostic(Code.STATE_RUN_TERMINAL, message, "Start a new run.")
    if isinstance(event, ev.CallReported) and not is_open(run, ev.Work.parse(event.work)):
        return Diagnostic(
            Code.STATE_STEP_NOT_ELIGIBLE, f"Step '{event.work}' is not open.", _REREAD
        )
    return _objection_to_work(run, event) if isinstance(event, ev.WorkEvent) else None


def is_open(run: RunState, work: ev.Work) -> bool:
    is_there = work in run.ready or work in run.claims or work in run.waits
    return is_there and not run.plan.steps[work.step].is_scaffolding


def _objection_to_work(run: RunState, event: ev.WorkEvent) -> Diagnostic | None:
    work = event.work

    def refuse(code: Code, why: str) -> Diagnostic:
        message = f"Step '{work}' cannot be called now: {why}."
        return Diagnostic(code, message, _REREAD, step=str(work))

    if settlement := run.settled.get(work):
        why = f"it has already settled ({settlement.status})"
        return refuse(Code.STATE_STEP_ALREADY_SETTLED, why)
    if event.fence is not None and not isinstance(event, ev.StepClaimed):
        if not run.holds(work, event.fence):
            return refuse(Code.STATE_CLAIM_LOST, "it is no longer held by this process")
        if isinstance(event, ev.ToolCalled | ev.CallHeld) and not getattr(event, "refused", False):
            broken = why_forbidden(run, event)
            message = f"Step '{work}' cannot call '{event.tool}': {broken}."
            return Diagnostic(Code.CALL_REFUSED, message, step=str(work)) if broken else None
        return None
    if claim := run.claims.get(work):
        return refuse(Code.STATE_STEP_ALREADY_CLAIMED, f"{claim.actor['by']} is working on it")
    if isinstance(event, ev.GateAnswered | ev.CallAnswered | ev.StepSkipped):
        is_allowed = work in run.open_gates or work in run.finalizers
    elif work in run.awaited:
        is_allowed = isinstance(event, ev.StepCompleted | ev.StepFailed)
    elif isinstance(event, ev.StepCompleted) and isinstance(run.plan.steps[work.step].action, Wait):
        is_allowed = work in run.waits and event.actor is None
    elif isinstance(event, ev.StepFailed | ev.Produced) and event.settled_by_operator:
        is_allowed = work in run.ready or work in run.blocked
    else:
        is_allowed = work in run.ready
    return None if is_allowed else refuse(Code.STATE_STEP_NOT_ELIGIBLE, _why_not_ready(run, work))


def _why_not_ready(run: RunState, work: ev.Work) -> str:
    step = run.plan.steps[work.step]
    if work in run.open_gates:
        return "its gate is waiting for a person"
    if work in run.queued or work in run.batched:
        return "it waits for a batch"
    if work in run.waits:
        return "it waits for an event" if work in run.awaited else "its time has not come"
    if step.is_join:
        return "it is a group, and ends with its own steps"
    if work.step in run.fan_outs:
        return (
            "it has no such element" if work.element is not None else "answer each of its elements"
        )
    if work in run.blocked:
        return str(run.blocked[work]["message"]).partition(": ")[2].rstrip(".") or "it is blocked"
    if step.is_finalizer:
        return "it is a finalizer, and its turn has not come"
    waiting = ", ".join(f"'{name}'" for name in step.depends_on if not run.status(name))
    return f"its dependencies are not settled ({waiting})"
