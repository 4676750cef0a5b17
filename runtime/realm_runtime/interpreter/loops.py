"""Scopes: which elements a list has, whether a scope runs, and what closes it."""

from realm_compiler.names import WITH, Scope, Work, join_of, own_name, scopes_of
from realm_grammar.diagnostics import Diagnostic
from realm_grammar.input_maps import TooLarge
from realm_grammar.limits import MAX_ELEMENT_STEPS
from realm_grammar.values import JsonObject
from realm_runtime.codes import Code
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.events import key_of
from realm_runtime.interpreter.scope import false_among, list_of, outputs_in, undecidable
from realm_runtime.interpreter.state import RunState


def expanded(run: RunState, name: str) -> ev.Event:
    step, items = run.plan.steps[name], list_of(run, name)
    if not isinstance(items, list):
        hint = "Make the step before it require that list."
        return _failed(name, Code.FOR_EACH_NOT_A_LIST, f"{step.for_each} is not a list.", hint)
    for index in range(len(items)):
        if failed := undecidable(run, Work(name, index), step.where):
            return failed
    kept = [n for n in range(len(items)) if not false_among(run, Work(name, n), step.where)]
    if len(kept) > step.max_items:
        message = f"It has {len(kept)} elements, and its max_items is {step.max_items}."
        return _failed(name, Code.FOR_EACH_TOO_MANY, message, "Raise max_items, or narrow 'where'.")
    size = len(run.plan.scheduled(Work(name, 0))) * len(kept) if step.execution == "join" else 0
    if size and size + len(run.scheduled) > MAX_ELEMENT_STEPS:
        message = f"With its elements, the run would pass the limit of {MAX_ELEMENT_STEPS:,} steps."
        return _failed(name, Code.FOR_EACH_TOO_MANY, message, "Split the list over several runs.")
    return ev.StepExpanded(step=name, indexes=kept)


def gathered(run: RunState, name: str) -> ev.Event:
    """Called when every element has settled, or when one has failed the step and others wait."""
    if unstarted := run.next_unstarted(name):
        reason = "another element failed"
        return ev.StepSkipped(**key_of(unstarted), kind="element_failed", reason=reason)
    ends = [run.settled[Work(name, index)] for index in run.fan_outs[name].indexes]
    failures = [
        {"index": end.event.index, "error": end.event.error["message"]}
        for end in ends
        if isinstance(end.event, ev.StepFailed)
    ]
    if failures and run.plan.steps[name].on_item_failure == "fail":
        message = f"Element {Work(name, failures[0]['index'])} failed: {failures[0]['error']}"
        hint = "To go on past a failed element, set 'on_item_failure: continue'."
        return _failed(name, Code.FOR_EACH_ELEMENT_FAILED, message, hint)
    output = {"results": [end.output for end in ends], "failures": failures}
    return ev.StepCompleted(step=name, output=output)


def is_needed(run: RunState, name: str) -> bool:
    """False for a step of a scope that was never opened, or of a round after the last."""
    scope = next(iter(scopes_of(name) if run.plan.has_groups else ()), None)
    if scope is None:
        return True
    is_used = run.plan.steps[scope.group].uses and own_name(name) != WITH
    opener = scope.member(WITH) if is_used else join_of(scope.group, (scope.round or 1) - 1)
    end = run.settled[Work(opener)]
    return end.status == "completed" and not (scope.round and end.output["converged"])


def joined(run: RunState, work: Work) -> ev.Event:
    """Closes a scope. Once a group has converged, failed or been skipped, later joins say so."""
    step, key = run.plan.steps[work.step], key_of(work)
    before = run.settled[Work(step.depends_on[0])]
    if isinstance(before.event, ev.StepSkipped):
        return ev.StepSkipped(**key, kind=before.event.kind, reason=before.event.reason)
    if isinstance(before.event, ev.StepFailed):
        return ev.StepFailed(**key, error=before.event.error)
    if step.for_each and work.element is None:
        return expanded(run, work.step)
    if step.round and before.output["converged"]:
        return _with_outputs(run, work, before.output)
    members = step.depends_on[1:] if work.element is None else run.plan.awaited(work)
    if failure := next(filter(None, map(run.unrecovered_failure, members)), None):
        message = f"Step '{failure.step}' failed: {failure.error['message']}"
        return ev.StepFailed(**key, error=failure.error | {"message": message})
    if failed := undecidable(run, work, step.until):
        return failed
    outputs = {
        own_name(member): run.settled[Work(member)].output
        for member in members
        if run.status(member) == "completed" and own_name(member) != WITH
    }
    if step.round:
        converged = bool(step.until) and not false_among(run, work, step.until)
        outputs |= {"rounds": step.round.number, "converged": converged}
    return _with_outputs(run, work, outputs)


def _with_outputs(run: RunState, work: Work, by_name: JsonObject) -> ev.Event:
    step = run.plan.steps[work.step]
    if step.outputs is None:
        return ev.StepCompleted(**key_of(work), output=by_name)
    rounds = {key: by_name[key] for key in ("rounds", "converged") if step.round}
    gaps: list[str] = []
    try:
        outputs = outputs_in(run, Scope(work.step, rounds.get("rounds"), work.element), gaps)
    except TooLarge as limit:
        message, hint = f"Its 'outputs' cannot be made. {limit}.", "Put less into them."
        error = Diagnostic(Code.INPUT_TOO_LARGE, message, hint)
        return ev.StepFailed(**key_of(work), error=error.to_json())
    left_out = [f"Part of its outputs was left out: {gap}" for gap in gaps]
    return ev.StepCompleted(**key_of(work), output=outputs | rounds, warnings=left_out or None)


def _failed(name: str, code: Code, message: str, hint: str) -> ev.StepFailed:
    return ev.StepFailed(step=name, error=Diagnostic(code, message, hint).to_json())
