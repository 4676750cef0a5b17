"""What follows from a state with nobody asking: skips, guards, and the end of the run."""

from dataclasses import replace
from itertools import chain
from typing import TypeAlias, assert_never

from realm_compiler.program.actions import Agent, Call, Guard, Join, Map, Wait
from realm_grammar.conditions import compiled, holds, value_of
from realm_grammar.diagnostics import Diagnostic, RealmError
from realm_grammar.evaluation.strict import combined
from realm_grammar.expressions import MISSING, paths_in
from realm_grammar.values import JsonObject, thaw
from realm_runtime.codes import Code
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter import loops, setbacks
from realm_runtime.interpreter.conditions import false_among
from realm_runtime.interpreter.events import Work, key_of
from realm_runtime.interpreter.gates import asked_first
from realm_runtime.interpreter.maps import result_of
from realm_runtime.interpreter.scope import Visible
from realm_runtime.interpreter.state import RunState
from realm_runtime.interpreter.waits import begun, given_up

_Halt: TypeAlias = ev.StepSkipped | ev.StepFailed | ev.RunTimedOut

REFUSED = "refused"
CANCELLED = "cancelled_by_abort"
GATE_CANCELLED = "gate_cancelled_by_abort"


def consequence(run: RunState, at: int) -> ev.Event | None:
    """The next event that must happen. The caller folds it and asks again."""
    if run.ending:
        return None
    if run.halt:
        return _cancel_next(run, run.halt) or _halted(run, run.halt)
    if run.due:
        return decision_on(run, next(iter(run.due)), at)
    if run.lost_by and run.awaited:
        return given_up(run, next(iter(run.awaited)), run.lost_by)
    if run.ready or run.claims or run.waits or run.blocked:
        return None
    return _ending(run)


def decision_on(run: RunState, work: Work, at: int) -> ev.Event:
    """Of work that is due. What cannot be worked out fails it."""
    try:
        return _decide(run, work, at)
    except RealmError as error:
        return ev.StepFailed(**key_of(work), error=replace(error.diagnostic, step=None).to_json())


def _decide(run: RunState, work: Work, at: int) -> ev.Event:
    name, step = work.step, run.plan.steps[work.step]
    if name in run.fan_outs and (work.element is None or _is_too_late(run, work)):
        return loops.gathered(run, name)
    if step.is_join and not step.is_entry:
        return loops.joined(run, work)
    if not loops.is_needed(run, name):
        return ev.StepSkipped(step=name, kind="round_not_needed", reason="its group had ended")
    if gate := setbacks.stopping_refusal(run, name):
        return _refused(run, work, gate)
    if not setbacks.rule_allows(run, name):
        return _unsatisfiable(run, work)
    if work.element is not None:
        return begun(run, work, at) if step.event else asked_first(run, work, at)
    if text := false_among(run, work, step.when):
        reason, details = f"{text} is false", {"expression": text}
        return ev.StepSkipped(step=name, kind="when_false", reason=reason, details=details)
    if text := false_among(run, work, step.preconditions):
        return _blocked(run, work, text)
    match action := step.action:
        case Join():
            return ev.StepCompleted(step=name, output={"rounds": 0, "converged": False})
        case Guard():
            return _guard(run, name, action)
        case Wait():
            return loops.expanded(run, name) if step.for_each else begun(run, work, at)
        case Agent() | Call() | Map():
            if step.for_each:
                return loops.expanded(run, name)
            return asked_first(run, work, at) if step.asks_first else ev.StepReady(step=name)
        case _:
            assert_never(action)


def _is_too_late(run: RunState, element: Work) -> bool:
    """Whether another element has failed the step before this one was asked about."""
    step = run.plan.steps[element.step]
    return bool(step.asks_first or step.event) and run.fan_outs[element.step].tolerated < 0


def _refusal_at(run: RunState, gate: str) -> str:
    return f"'{gate}' was answered with '{run.settled[Work(gate)].output['choice']}'"


def _refused(run: RunState, work: Work, gate: str) -> ev.StepSkipped:
    reason, details = _refusal_at(run, gate), {"gate": gate}
    return ev.StepSkipped(**key_of(work), kind=REFUSED, reason=reason, details=details)


def _blocked(run: RunState, work: Work, precondition: str) -> ev.Event:
    if refusals := setbacks.reaching(run, work.step).refusals:
        return _refused(run, work, min(refusals))
    message = f"Step '{work}' is blocked: its precondition {precondition} is false."
    hint = "What it tests cannot change, so the run can only be abandoned."
    blocked = Diagnostic(Code.PRECONDITION_FAILED, message, hint, step=work.step)
    return ev.StepBlocked(step=work.step, error=blocked.to_json())


def _unsatisfiable(run: RunState, work: Work) -> ev.StepSkipped:
    rule = run.plan.steps[work.step].trigger_rule
    endings = {other: run.status(other) for other in run.plan.awaited(Work(work.step))}
    telling = {other: status for other, status in endings.items() if status != "completed"}
    if not telling or rule in ("none_failed", "one_success"):
        telling |= dict.fromkeys(sorted(setbacks.reaching(run, work.step).failures), "failed")
    named = ", ".join(f"'{name}' {status}" for name, status in [*(telling or endings).items()][:5])
    reason, details = f"{rule} does not hold: {named}", {"rule": rule}
    return ev.StepSkipped(
        **key_of(work), kind="trigger_rule_unsatisfiable", reason=reason, details=details
    )


def _as_tested(text: str, data: Visible) -> JsonObject:
    tree = compiled(text)
    value = value_of(next(paths_in(tree), tree), data)
    return {
        "condition": text,
        "resolved_value": None if value is MISSING else thaw(value),
        "passed": bool(combined(tree, lambda node: holds(node, data))),
    }


def _guard(run: RunState, name: str, guard: Guard) -> ev.Event:
    data = Visible(run, Work(name))
    broken = false_among(run, Work(name), guard.conditions)
    conditions = [_as_tested(text, data) for text in guard.conditions]
    if broken is None:
        return ev.StepCompleted(step=name, output={"conditions": conditions})
    said = {"abort_message": guard.message} if guard.message else {}
    return ev.StepSkipped(
        step=name,
        kind="guard_abort",
        reason=guard.message or f"{broken} is false",
        aborts=True,
        details={"conditions": conditions, **said},
    )


def _cancel_next(run: RunState, halt: _Halt) -> ev.StepSkipped | ev.StepFailed | None:
    """Work in flight and open gates first, and then all that had not begun."""
    by = "its timeout" if isinstance(halt, ev.RunTimedOut) else f"'{halt.work}'"
    reason = f"the run was ended by {by}"
    under_way = chain(run.claims, run.waits, run.ready, run.blocked)
    if work := next((each for each in under_way if each not in run.finalizers), None):
        key = key_of(work, run.claims[work].fence if work in run.claims else None)
        if work in run.open_gates and not run.effects[work]:
            return ev.StepSkipped(**key, kind=GATE_CANCELLED, reason=reason)
        if not run.may_have_acted(work):
            return ev.StepSkipped(**key, kind=CANCELLED, reason=reason)
        message = f"It was under way when {reason}, and may have taken effect."
        error = Diagnostic(Code.STEP_CUT_OFF, message, "Check what it did.")
        return ev.StepFailed(**key, error=error.to_json(), may_have_acted=True)
    if not run.due:
        return None
    work = next(iter(run.due))
    if work.element is not None or setbacks.rule_allows(run, work.step):
        return ev.StepSkipped(**key_of(work), kind=CANCELLED, reason=reason)
    return _unsatisfiable(run, work)


def _halted(run: RunState, halt: _Halt) -> ev.RunEnded:
    if isinstance(halt, ev.RunTimedOut):
        reason = f"It did not end within its limits.timeout of {run.plan.limits['timeout']:g} s."
        return ev.RunEnded(phase="failed", arm="timeout", reason=reason)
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
    if gate := setbacks.unhandled_refusal(run):
        reason = f"Refused: {_refusal_at(run, gate)}."
        return ev.RunEnded(phase="aborted", arm="gate_refused", reason=reason, step=gate)
    try:
        result_of(run)
    except RealmError as error:
        arm = "outputs_too_large" if error.code == Code.INPUT_TOO_LARGE else "outputs_incomplete"
        return ev.RunEnded(phase="failed", arm=arm, reason=str(error))
    arm = "complete"
    by: str | None = None
    match next((e.event for e in reversed(run.settled.values()) if e.status != "skipped"), None):
        case ev.GateAnswered(step=name, actor=actor):
            arm, by = "gate_resolution_complete" if actor else "gate_expiry_default", name
        case ev.StepCompleted(step=name) if run.plan.steps[name].execution == "guard":
            arm, by = "guard_pass_complete", name
    return ev.RunEnded(phase="completed", arm=arm, reason="Workflow completed.", step=by)
