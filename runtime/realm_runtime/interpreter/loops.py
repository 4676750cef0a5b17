"""`for_each` and `repeat`: which elements a step runs for, and what ends a list or a round."""

from realm_compiler.names import Work, own_name
from realm_grammar.diagnostics import Diagnostic
from realm_runtime.codes import Code
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.events import key_of
from realm_runtime.interpreter.scope import false_among, list_of, undecidable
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


def joined(run: RunState, name: str) -> ev.Event:
    """Once the group has converged, failed or been skipped, each later join says the same."""
    step = run.plan.steps[name]
    assert step.round is not None
    before, *members = step.depends_on
    end = run.settled[Work(before)]
    if isinstance(end.event, ev.StepSkipped):
        return ev.StepSkipped(step=name, kind=end.event.kind, reason=end.event.reason)
    if isinstance(end.event, ev.StepFailed):
        return ev.StepFailed(step=name, error=end.event.error)
    if end.output["converged"]:
        return ev.StepCompleted(step=name, output=end.output)
    if failure := next(filter(None, map(run.unrecovered_failure, members)), None):
        message = f"Step '{failure.step}' failed: {failure.error['message']}"
        return ev.StepFailed(step=name, error=failure.error | {"message": message})
    if failed := undecidable(run, Work(name), step.until):
        return failed
    outputs = {
        own_name(member): run.settled[Work(member)].output
        for member in members
        if run.status(member) == "completed"
    }
    converged = bool(step.until) and not false_among(run, Work(name), step.until)
    return ev.StepCompleted(
        step=name, output=outputs | {"rounds": step.round.number, "converged": converged}
    )


def _failed(name: str, code: Code, message: str, hint: str) -> ev.StepFailed:
    return ev.StepFailed(step=name, error=Diagnostic(code, message, hint).to_json())
