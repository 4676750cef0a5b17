"""What follows from a state with nobody asking: skips, guards, and the end of the run."""

from realm_grammar.conditions import compiled, holds, value_of
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.expressions import MISSING, paths_in
from realm_grammar.values import thaw
from realm_runtime.codes import Code
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter import loops
from realm_runtime.interpreter.events import Work, key_of
from realm_runtime.interpreter.scope import (
    condition_roots,
    false_among,
    undecidable,
    why_no_outputs,
)
from realm_runtime.interpreter.state import RunState

CANCELLED = "cancelled_by_abort"
GATE_CANCELLED = "gate_cancelled_by_abort"


def consequence(run: RunState) -> ev.Event | None:
    """The next event that must happen. The caller folds it and asks again."""
    if run.ending:
        return None
    if run.halt:
        return _cancel_next(run, run.halt) or _halted(run.halt)
    if run.due:
        return _decide(run, next(iter(run.due)))
    if run.ready or run.claims or run.waits or run.blocked:
        return None
    return _ending(run)


def _decide(run: RunState, work: Work) -> ev.Event:
    name, step = work.step, run.plan.steps[work.step]
    if name in run.fan_outs and work.element is None:
        return loops.gathered(run, name)
    if step.execution == "join" and not (step.round and not step.round.number):
        return loops.joined(run, work)
    if not loops.is_needed(run, name):
        return ev.StepSkipped(step=name, kind="round_not_needed", reason="its group had ended")
    if not run.rule_holds(name):
        return _unsatisfiable(run, name)
    if failed := undecidable(run, work, (*step.when, *step.preconditions, *step.abort_unless)):
        return failed
    if text := false_among(run, work, step.when):
        reason, details = f"{text} is false", {"expression": text}
        return ev.StepSkipped(step=name, kind="when_false", reason=reason, details=details)
    if text := false_among(run, work, step.preconditions):
        message = f"Step '{name}' is blocked: its precondition {text} is false."
        hint = f"What it tests cannot change. End the run with: realm run abandon {run.run_id}"
        blocked = Diagnostic(Code.PRECONDITION_FAILED, message, hint, step=name)
        return ev.StepBlocked(step=name, error=blocked.to_json())
    if step.execution == "join":
        return ev.StepCompleted(step=name, output={"rounds": 0, "converged": False})
    if step.execution == "guard":
        return _guard(run, name)
    if step.wait:
        return ev.WaitBegan(step=name)
    return loops.expanded(run, name) if step.for_each else ev.StepReady(step=name)


def _unsatisfiable(run: RunState, name: str) -> ev.StepSkipped:
    step = run.plan.steps[name]
    endings = {other: run.status(other) for other in run.plan.awaited(Work(name))}
    telling = [item for item in endings.items() if item[1] != "completed"] or list(endings.items())
    named = ", ".join(f"'{other}' {status}" for other, status in telling[:5])
    reason, details = f"{step.trigger_rule} does not hold: {named}", {"rule": step.trigger_rule}
    return ev.StepSkipped(
        step=name, kind="trigger_rule_unsatisfiable", reason=reason, details=details
    )


def _guard(run: RunState, name: str) -> ev.Event:
    step, data = run.plan.steps[name], condition_roots(run, Work(name))
    missing: list[str] = []
    conditions = []
    for text in step.abort_unless:
        tree = compiled(text)
        value = value_of(next(paths_in(tree)), data)
        shown = None if value is MISSING else thaw(value)
        conditions.append(
            {"condition": text, "resolved_value": shown, "passed": holds(tree, data, missing)}
        )
    if missing:
        message = f"Guard '{name}' cannot be decided: {missing[0]} has no value."
        hint = "Make the step before it require that value, or test it with '!= null' first."
        error = Diagnostic(Code.GUARD_RESOLUTION_ERROR, message, hint, step=name)
        return ev.StepFailed(step=name, error=error.to_json())
    broken = next((each["condition"] for each in conditions if not each["passed"]), None)
    if broken is None:
        return ev.StepCompleted(step=name, output={"conditions": conditions})
    said = {"abort_message": step.abort_message} if step.abort_message else {}
    return ev.StepSkipped(
        step=name,
        kind="guard_abort",
        reason=step.abort_message or f"{broken} is false",
        aborts=True,
        details={"conditions": conditions, **said},
    )


def _cancel_next(run: RunState, halt: ev.StepSkipped | ev.StepFailed) -> ev.StepSkipped | None:
    """Work in flight and open gates first, and then all that had not begun."""
    reason = f"the run was ended by '{halt.work}'"
    if run.claims:
        work, claim = next(iter(run.claims.items()))
        return ev.StepSkipped(**key_of(work, claim.fence), kind=CANCELLED, reason=reason)
    if held := next(iter(run.waits), None):
        kind = GATE_CANCELLED if held in run.open_gates else CANCELLED
        return ev.StepSkipped(**key_of(held), kind=kind, reason=reason)
    if waiting := run.ready or run.blocked:
        return ev.StepSkipped(**key_of(next(iter(waiting))), kind=CANCELLED, reason=reason)
    if not run.due:
        return None
    work = next(iter(run.due))
    if work.element is not None or run.rule_holds(work.step):
        return ev.StepSkipped(**key_of(work), kind=CANCELLED, reason=reason)
    return _unsatisfiable(run, work.step)


def _halted(halt: ev.StepSkipped | ev.StepFailed) -> ev.RunEnded:
    step = str(halt.work)
    if isinstance(halt, ev.StepFailed):
        reason = halt.error["message"]
        return ev.RunEnded(phase="failed", arm="guard_resolution_error", reason=reason, step=step)
    arm = "gate_expiry_abort" if halt.kind == "gate_expired" else halt.kind
    return ev.RunEnded(
        phase="aborted", arm=arm, reason=f"Aborted by '{step}': {halt.reason}", step=step
    )


def _ending(run: RunState) -> ev.RunEnded:
    if (name := run.culprit()) and (failure := run.unrecovered_failure(name)):
        reason = f"Step '{name}' failed: {failure.error['message']}"
        return ev.RunEnded(phase="failed", arm="step_failure", reason=reason)
    if run.start.semantics_version > 1 and (why := why_no_outputs(run)):
        reason = f"The workflow's 'outputs' cannot be made. {why}. Put less into them."
        return ev.RunEnded(phase="failed", arm="outputs_too_large", reason=reason)
    arm = "complete"
    by: str | None = None
    match next((e.event for e in reversed(run.settled.values()) if e.status != "skipped"), None):
        case ev.GateAnswered(step=name, actor=actor):
            arm, by = "gate_resolution_complete" if actor else "gate_expiry_default", name
        case ev.StepCompleted(step=name) if run.plan.steps[name].execution == "guard":
            arm, by = "guard_pass_complete", name
    return ev.RunEnded(phase="completed", arm=arm, reason="Workflow completed.", step=by)
