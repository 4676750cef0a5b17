"""`for_each`: which elements of a list a step runs for, and gathering what they gave."""

from realm_grammar.conditions import compiled, holds
from realm_grammar.diagnostics import Diagnostic
from realm_runtime.codes import Code
from realm_runtime.interpreter import events as ev
from realm_runtime.interpreter.events import Work, key_of
from realm_runtime.interpreter.scope import condition_roots, list_of, undecidable
from realm_runtime.interpreter.state import RunState


def expanded(run: RunState, name: str) -> ev.Event:
    step, items = run.plan.steps[name], list_of(run, name)
    if not isinstance(items, list):
        hint = "Make the step before it require that list."
        return _failed(name, Code.FOR_EACH_NOT_A_LIST, f"{step.for_each} is not a list.", hint)
    for index in range(len(items)):
        if failed := undecidable(run, Work(name, index), step.where):
            return failed
    tests = [compiled(text) for text in step.where]
    kept = [
        index
        for index in range(len(items))
        if all(holds(test, condition_roots(run, Work(name, index)), []) for test in tests)
    ]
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
        message = f"Element {name}[{failures[0]['index']}] failed: {failures[0]['error']}"
        hint = "To go on past a failed element, set 'on_item_failure: continue'."
        return _failed(name, Code.FOR_EACH_ELEMENT_FAILED, message, hint)
    output = {"results": [end.output for end in ends], "failures": failures}
    return ev.StepCompleted(step=name, output=output)


def _failed(name: str, code: Code, message: str, hint: str) -> ev.StepFailed:
    return ev.StepFailed(step=name, error=Diagnostic(code, message, hint).to_json())
